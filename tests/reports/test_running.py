import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import nbformat
import psutil
import pytest

from workbench._support.arguments import Refusal
from workbench._support.files import scratch_folder
from workbench.reports import Report, publishing, run
from workbench.reports.bundle import root

TABLE = """
import pandas as pd
from workbench.reports import Report
report = Report(name=name)
report.table(pd.DataFrame({"label": ["=1+1", "<b>x</b>"]}), "Labels", name)
report.finding(f"The name is {name}.")
report.left_out(f"Nothing is known of {name}.")
if name == "bad":
    raise ValueError("This name is bad.\\nTry another.")
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_parameters_arrive_as_data_in_this_python(workbench, notebook, tmp_path):
    other = tmp_path / "jupyter" / "kernels" / "python3"
    other.mkdir(parents=True)
    spec = {"argv": ["false"], "display_name": "Another", "language": "python"}
    (other / "kernel.json").write_text(json.dumps(spec))
    notebook(
        "a = b = c = d = None",
        "import json, pathlib, sys\n"
        "pathlib.Path('got.json').write_text(json.dumps([a, b, c, d, sys.prefix]))",
    )
    text = 'it\'s "quoted"\n{braces} \\n $HOME é'
    (tmp_path / "p.yaml").write_text("a: overridden\nd: -1.5")
    given = ["-p", "a", "007", "-p", "b", "[1, {k: v}]", "-p", "c", text, "--params", "p.yaml"]
    environment = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}
    done = workbench("report", "own.ipynb", *given, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    got = json.loads((tmp_path / "got.json").read_text())
    assert got == ["007", [1, {"k": "v"}], text, -1.5, sys.prefix]
    assert set(contents(tmp_path / "reports")) == {"own.html", "own.ipynb"}
    assert "&quot;007&quot;" in (tmp_path / "reports" / "own.html").read_text()


def test_only_a_whole_report_replaces_an_earlier_one(workbench, notebook, tmp_path):
    path, out = notebook("name = 'first'", TABLE), tmp_path / "reports"
    run(path, out=out)
    before = contents(out)
    assert before["own-first.csv"].split() == [b"label", b"'=1+1", b"<b>x</b>"]

    done = workbench("report", path, "-p", "name", "bad")
    assert (done.returncode, done.stderr) == (1, "Error: own: This name is bad.\nTry another.\n")
    assert contents(out) == before

    (out / "own-notes.csv").write_text("mine")
    run(path, {"name": "second"}, out)
    assert set(contents(out)) == {"own.html", "own.ipynb", "own-second.csv", "own-notes.csv"}


def test_many_sets_give_an_index_even_if_one_fails(notebook, tmp_path):
    path, out = notebook("name = 'first'", TABLE), tmp_path / "many"
    with pytest.raises(ValueError, match=r'^own \(2\. name = "bad"\): This name is bad'):
        run(path, [{"name": "good"}, {"name": "bad"}], out)
    index = (out / "index.html").read_text()
    (link,) = re.findall(r'<a href="(.+?)"', index)
    page = (out / unquote(link)).read_text()
    assert "The name is good." in page
    assert "<title>own (1. name = &#34;good&#34;)</title>" in page
    assert "Nothing is known of good." in index
    assert "The name is good." in index
    assert "This name is bad." in index


def test_a_kernel_that_ends_is_one_line(notebook, tmp_path):
    with pytest.raises(ValueError, match=r"^own: Python stopped[^\n]*$"):
        run(notebook("", "import os; os._exit(1)"), out=tmp_path / "out")
    assert set(contents(tmp_path)) == {"own.ipynb"}


def test_a_notebook_that_exits_early_has_failed(notebook, tmp_path):
    with pytest.raises(ValueError, match=r"called sys\.exit"):
        run(notebook("", "import sys; sys.exit()", "print('never')"), out=tmp_path / "out")


def test_a_report_takes_its_parameters_from_the_notebook_even_when_run_again():
    names = {"In": [], "_i1": "", "os": os, "data": None, "seed": 3, "Report": Report}
    names["report"] = Report.of(names)
    names["caption"] = "set later"
    assert Report.of(names).parameters == names["report"].parameters == {"data": None, "seed": 3}


def test_only_a_refusal_is_left_out():
    report = Report()
    with report.optional("A part"):
        raise Refusal("The data are too few.")
    with pytest.raises(ValueError, match="a bug"), report.optional("A part"):
        raise ValueError("a bug")


@pytest.mark.parametrize("name", ["own.html", "own-first.csv", "index.html"])
def test_the_users_own_files_are_never_replaced(notebook, tmp_path, name):
    (out := tmp_path / "out").mkdir()
    (out / name).write_text("mine")
    with pytest.raises(ValueError, match=f"would overwrite .*{name}"):
        run(notebook("name = 'first'", TABLE), [{}] if name == "index.html" else {}, out)
    assert contents(out) == {name: b"mine"}


def publish(out, content, *names):
    with scratch_folder(out) as scratch:
        for name in names:
            (scratch / name).write_text(content)
        publishing.sign(nbformat.v4.new_notebook(), scratch, "r.ipynb")
        publishing.publish(scratch, out / "r.ipynb", [])


def test_a_table_that_the_user_changed_is_neither_replaced_nor_removed(tmp_path):
    publish(tmp_path, "old", "r.html", "r-a.csv")
    (tmp_path / "r-a.csv").write_text("with my notes")
    with pytest.raises(ValueError, match=r"r-a\.csv, which is yours or has your changes"):
        publish(tmp_path, "new", "r.html", "r-a.csv")
    publish(tmp_path, "new", "r.html")
    assert (contents(tmp_path)["r-a.csv"], contents(tmp_path)["r.html"]) == (
        b"with my notes",
        b"new",
    )


def test_a_table_that_another_program_holds_leaves_the_report_whole(tmp_path, monkeypatch):
    publish(tmp_path, "old", "r.html", "r-a.csv", "r-b.csv", "r-c.csv")
    before, replace = contents(tmp_path), Path.replace

    def held(source, target):
        if tmp_path / "r-b.csv" in (source, target):
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(OSError, match=r"r-b\.csv: Access is denied\. Close it"):
        publish(tmp_path, "new", "r.html", "r-a.csv", "r-b.csv", "r-c.csv")
    assert contents(tmp_path) == before


def test_a_report_overwrites_no_notebook_and_no_input(notebook, samples, tmp_path):
    path = notebook("", "1", name="pacf.ipynb")
    for name in (path, "pacf"):
        with pytest.raises(ValueError, match="would overwrite the notebook"):
            run(name, out=tmp_path)
    data = samples.rename(tmp_path / "own-check.csv")
    source = "from workbench.reports import Report\nr = Report(data=data); r.load(); r.check()"
    path = notebook("data = None", source).rename(tmp_path / "own.json")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"would overwrite .*own-check\.csv"):
        run(path, {"data": data}, tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_file_and_no_kernel(command, notebook, tmp_path, number):
    notebook("", "import os, time\nopen(f'pid-{os.getpid()}', 'w').close()\ntime.sleep(100)")
    process = subprocess.Popen(
        [command, "report", "own.ipynb"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (started := list(tmp_path.glob("pid-*"))):
        assert process.poll() is None
        time.sleep(0.1)
    process.send_signal(number)
    assert process.communicate(timeout=60)[1].strip() == b"Interrupted."
    assert process.returncode == 128 + number
    assert not psutil.pid_exists(int(started[0].name.removeprefix("pid-")))
    assert {path.name for path in tmp_path.iterdir()} == {"own.ipynb", started[0].name}


def test_a_terminal_shows_the_progress_of_long_work(command, notebook, tmp_path):
    import pexpect

    notebook(
        "",
        "import os, time, tqdm\n"
        "for _ in tqdm.trange(600, desc='Fitting'):\n"
        "    time.sleep(0 if os.path.exists('seen') else 0.2)",
    )
    terminal = pexpect.spawn(command, ["report", "own.ipynb"], cwd=tmp_path, timeout=100)
    terminal.expect(r"Reports +\d+%.*own Fitting: +\d+%")
    (tmp_path / "seen").touch()
    terminal.expect("Wrote reports/own.html")
    terminal.wait()
    assert "it/s" not in (tmp_path / "reports" / "own.html").read_text()


def test_a_notice_of_compiling_is_in_none_of_the_files(notebook, tmp_path):
    (tmp_path / "fresh.py").write_text(
        "from workbench._support.compiled import kernel\n"
        "@kernel(notice='Compiling.')\ndef double(x): return 2 * x"
    )
    source = f"import sys; sys.path.append({str(tmp_path)!r})\nimport fresh; fresh.double(21)"
    (page,) = run(notebook("", source), out=tmp_path / "out")
    assert "<pre>42</pre>" in page.read_text()
    assert not any(b"Compiling" in content for content in contents(page.parent).values())


def test_no_cell_that_nbval_compares_can_compile_or_show_progress():
    slow = re.compile(r"\.(fit_|refit|check_fit|pacf\(|simulate|decompose|compare_primitives)")
    cells = [
        cell.source
        for path in (root() / "notebooks").rglob("*.ipynb")
        for cell in nbformat.read(path, as_version=4).cells
        if "nbval-check-output" in cell.metadata.get("tags", [])
    ]
    assert cells
    assert not list(filter(slow.search, cells))


PLOTS = """
import json, pathlib, sys, psutil
import workbench as wb
from workbench.reports import Report
report = Report(data=data)
study = report.load()
report.figure(report.plot.paths(study), "Paths.", "paths")
children = [child.pid for child in psutil.Process().children()]
pathlib.Path(data).with_name("seen").write_text(json.dumps(["holoviews" in sys.modules, children]))
report.figure(report.plot.paths(study.assign_attrs(note=lambda: 0)), "Not picklable.", "own")
for child in psutil.Process().children():
    child.kill()
report.figure(report.plot.speed(study), "After the second process has died.", "speed")
"""


def test_a_spare_core_draws_the_same_figures(notebook, samples, tmp_path):
    path = notebook("data = None", PLOTS)
    made = {}
    for jobs in (1, 2):
        (page,) = run(path, {"data": samples}, tmp_path / f"out{jobs}", jobs=jobs)
        drew_itself, children = json.loads((tmp_path / "seen").read_text())
        assert (drew_itself, len(children)) == (jobs == 1, jobs - 1)
        made[jobs] = re.findall(r"<img .*?>|<table.*?</table>", page.read_text(), re.DOTALL)
    assert len(made[1]) >= 6
    assert made[1] == made[2]


def test_a_mistake_in_a_plot_on_a_spare_core_ends_the_report_and_that_process(
    notebook, samples, tmp_path
):
    source = PLOTS.split("report.figure(report.plot.paths(study.assign")[0]
    source += 'report.figure(report.plot.paths(study, by="shoe"), "Paths.", "shoes")'
    with pytest.raises(ValueError, match=r'^own: [^\n]*"shoe"'):
        run(notebook("data = None", source), {"data": samples}, tmp_path / "out", jobs=2)
    _, (pid,) = json.loads((tmp_path / "seen").read_text())
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        deadline = time.monotonic() + 30
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_a_scheduler_gets_the_notebooks_work(notebook, tmp_path):
    from distributed import LocalCluster

    source = (
        "import os\nfrom workbench.reports import Report\nreport = Report()\n"
        "report.finding(f'Process {report.executor.submit(os.getpid).result()}.')"
    )
    options = {"processes": False, "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, host="127.0.0.1", **options) as cluster:
        (page,) = run(
            notebook("", source), out=tmp_path / "out", scheduler=cluster.scheduler_address
        )
    assert f"Process {os.getpid()}." in page.read_text()
