"""A real JupyterLab on loopback, driven through Chromium. The benchmark uses it too."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from ast import literal_eval
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # seconds; a first call compiles kernels
expect.set_options(timeout=PATIENCE * 1000)
# All else is as JupyterLab comes.
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
}
CHARTS = """[...Bokeh.index.all_views()].filter(
    view => view.model.type == "Figure" && view.el.isConnected)"""
# Runs from an input to the frame in which the kernel's answer is painted.
STOPWATCH = """(() => {
    const watch = window.stopwatch = {}
    for (const input of ["keydown", "pointerup", "change"]) {
        addEventListener(input, () => { watch.start = performance.now() }, true)
    }
    const stop = () => { watch.elapsed ??= performance.now() - watch.start }
    view.model.document.on_change(event => {
        watch.changed ||= event.model?.type == "ColumnDataSource" && !event.sync
    })
    view.repainted.connect(() => watch.changed && stop())
    if (live) {
        const canvas = live.firstChild, line = document.querySelector(".wb-line")
        const at = line?.style.cssText, next = () => requestAnimationFrame(stop)
        new MutationObserver(() => live.chart != view && next()).observe(canvas, {childList: true})
        if (line) new MutationObserver(() => line.style.cssText != at && next())
            .observe(line, {attributes: true})
    }
})()"""
DRAWN = """root => [...root.querySelectorAll(".wb-plot")].map(plot => {
    const live = plot.querySelector(".wb-live")
    if (!live) return plot.querySelector("[data-root-id] > *") != null
    if (live.querySelector(":scope > button")) throw Error(live.textContent)
    return live.state && (live.chart?.has_finished() ?? true)
}).reduce((all, each) => (all ?? true) && each, null)"""
# What a busy machine does to anywidget, whose 2 s for loading a script then run out.
IMPATIENT = """const timeout = AbortSignal.timeout
AbortSignal.timeout = ms => timeout.call(AbortSignal, ms == 2000 ? 0 : ms)"""
GAVE_UP = "[anywidget] Failed to initialize model."  # which the plots do not depend on
TUTORIAL = ROOT / "notebooks/tutorials/first_analysis.ipynb"


def chromium():
    """The path of Chromium; None if there is none."""
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}."
        time.sleep(0.05)
    return found


@contextmanager
def running_lab():
    """A server and a browser, which keep all their files in a temporary folder."""
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        home = Path(name)
        for plugin, values in SETTINGS.items():
            file = (
                home
                / "config/lab/user-settings"
                / f"{plugin.replace(':', '/')}.jupyterlab-settings"
            )
            file.parent.mkdir(parents=True)
            file.write_text(json.dumps(values))
        (home / "notebooks/tutorials").mkdir(parents=True)
        (home / "data").symlink_to(ROOT / "data")
        places = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "runtime")}
        places["JUPYTER_DATA_DIR"] = str(home / "share")
        places |= {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": secrets.token_hex()}
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
        with (home / "log").open("w") as log:
            server = subprocess.Popen(
                command, cwd=home / "notebooks", env=os.environ | places, stderr=log
            )
        try:
            wait_for(lambda: list(home.glob("runtime/jpserver-*.html")) or server.poll(), "Lab")
            assert server.poll() is None, (home / "log").read_text()
            browser = playwright.chromium.launch(executable_path=chromium())
            yield Lab(home, browser)
            browser.close()
        finally:
            server.terminate()
            server.wait()


class Lab:
    def __init__(self, home, browser):
        self.home, self.browser, self._numbers = home, browser, count()
        info = json.loads(next(home.glob("runtime/jpserver-*.json")).read_text())
        self.url, self.token = f"http://127.0.0.1:{info['port']}", info["token"]

    @contextmanager
    def notebook(self, source=None, script=""):
        """A copy of a tutorial, or else a notebook in the repository's root for `Notebook.show`.

        The `script` runs in the page before any other.
        """
        name = f"n{next(self._numbers)}"
        file = self.home / "notebooks/tutorials" / f"{name}.ipynb"
        if source:
            shutil.copy(source, file)
        else:
            cell = nbformat.v4.new_code_cell("exec(CODE)\nw")
            spec = {"kernelspec": {"name": "python3", "display_name": "Python"}}
            nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=spec), file)
        size = {"width": 1280, "height": 900 if source else 1600}
        page = self.browser.new_page(viewport=size, has_touch=bool(source))
        page.set_default_timeout(PATIENCE * 1000)
        page.add_init_script(script)
        notebook = Notebook(page, self.url, file, folder=file.parent if source else ROOT)
        page.goto(f"{self.url}/lab/workspaces/{name}/tree/tutorials/{file.name}?token={self.token}")
        headers = {"Authorization": f"token {self.token}"}
        sessions = f"{self.url}/api/sessions"
        (session,) = wait_for(
            lambda: page.request.get(sessions, headers=headers).json(), "a kernel"
        )
        try:
            notebook.connect(self.home / "runtime" / f"kernel-{session['kernel']['id']}.json")
            yield notebook
        finally:
            notebook.kernel.stop_channels()
            page.request.delete(f"{sessions}/{session['id']}", headers=headers)
            page.close()


class Notebook:
    """`widget` is the widget in the page, and `errors` what the browser complained of."""

    def __init__(self, page, url, file, folder):
        self.page, self.errors, self.kernel = page, [], BlockingKernelClient()
        self.file, self.folder = file, folder
        self.widget = page.locator(".wb-widget").first
        page.on("console", lambda message: message.type == "error" and self._note(message.text))
        page.on("pageerror", lambda error: self._note(str(error)))
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"
        page.route(lambda address: not address.startswith(url), self._refuse)

    def _note(self, error):
        if GAVE_UP not in error:
            self.errors.append(error)

    def _refuse(self, route):
        self.errors.append(f"A request left the machine: {route.request.url}")
        route.abort()

    def connect(self, connection_file):
        self.kernel.load_connection_file(str(connection_file))
        self.kernel.start_channels(iopub=False, hb=False)
        self.run(f"import os, sys; os.chdir({str(self.folder)!r}); sys.path.append({str(ROOT)!r})")
        self.page.get_by_text("| Idle").wait_for()

    def show(self, code):
        """Run code that leaves a widget in `w`, in place of the last, and wait for its plots."""
        self.run(f"CODE = {code!r}")
        self.page.evaluate("document.querySelector('.wb-widget')?.classList.remove('wb-widget')")
        self.errors.clear()  # JupyterLab's own start is not under test
        self.page.locator(".jp-Cell .cm-content").first.click()
        self.page.keyboard.press("Control+Enter")
        failure = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        failure = failure.filter(has_text="Traceback")
        if code:  # a widget that is only shown again may keep its refusal
            failure = failure.or_(self.page.locator(".wb-error"))
        self.widget.or_(failure).first.wait_for()
        assert not failure.count(), failure.first.inner_text()
        self.drawn()

    def drawn(self):
        """Wait for the widget's plots."""
        wait_for(lambda: self.widget.evaluate(DRAWN), "the plots")

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def run_all(self):
        """Run every cell, as a user does."""
        self.menu("Run", "Run All Cells")
        cells = nbformat.read(self.file, 4).cells
        self.until(f"len(In) > {sum(cell.cell_type == 'code' for cell in cells)}")

    def look_at(self, index):
        """Scroll to a cell, which JupyterLab may not have drawn or attached until then."""
        cell = self.page.locator(f".jp-Cell[data-windowed-list-index='{index}']")
        cell.scroll_into_view_if_needed()
        return cell

    def use(self, name):
        """Make the notebook's widget of this class the `widget`, and `w` in the kernel."""
        cells = nbformat.read(self.file, 4).cells
        index = next(i for i, cell in enumerate(cells) if f"wb.widgets.{name}(" in cell.source)
        self.cell = self.look_at(index)
        self.widget = self.cell.locator(".wb-widget")
        self.drawn()
        self.run(f"w = {cells[index].source.split()[-1]}")

    def every_plot(self):
        """Scroll through the saved notebook, wait for each of its plots, and count them."""
        charts = 0
        for index, cell in enumerate(nbformat.read(self.file, 4).cells):
            outputs = json.dumps(cell.get("outputs", []))
            if "<workbench-figure" in outputs:
                figures = self.look_at(index).locator("workbench-figure")
                painted = "each => each.charts.length && each.charts.every(c => c.has_finished())"
                wait_for(partial(figures.first.evaluate, painted), f"the figure of cell {index}")
            elif "widget-view" in outputs:
                widget = self.look_at(index).locator(".wb-widget")
                wait_for(partial(widget.evaluate, DRAWN), f"the widget of cell {index}")
            else:
                continue
            charts += self.look_at(index).get_by_role("figure").count()
        return charts

    def save(self):
        with self.page.expect_response(lambda response: "/checkpoints" in response.url):
            self.page.keyboard.press("Control+s")

    def reload(self):
        """Load the page anew. JupyterLab's own start is not under test."""
        errors = list(self.errors)
        self.page.reload()
        self.page.get_by_text("| Idle").wait_for()
        self.errors[:] = errors

    def run(self, code):
        self.value("None", code)

    def until(self, expression):
        """Wait for an expression in the kernel to be true."""
        wait_for(lambda: self.value(f"bool({expression})"), expression)

    def settle(self):
        """Wait until the kernel has had all that the page sent, and the page all its answers."""
        mark = secrets.token_hex(4)
        echo = self.value("echo.model_id", "echo = __import__('ipywidgets').Text()")
        find = f"""() => [...workbenchModels.values()].findLast(model => model.comm_live)
            .widget_manager.get_model("{echo}")"""
        wait_for(
            lambda: self.page.evaluate(f"({find})().then(m => !!(window.echo = m), () => 0)"), "it"
        )
        self.page.evaluate(f"echo.set('value', '{mark}'); echo.save_changes()")
        self.until(f"echo.value == {mark!r}")
        self.run("w.result; echo.value = ''")
        self.page.wait_for_function("echo.get('value') == ''")
        self.widget.evaluate(
            "root => Promise.all([...root.querySelectorAll('.wb-live')].map(p => p.queue))"
        )
        self.drawn()

    def value(self, expression, setup=""):
        """The value in the kernel of an expression that JSON can hold."""
        text = f"__import__('json').dumps({expression}, default=lambda value: value.tolist())"
        reply = self.kernel.execute(
            setup, silent=True, user_expressions={"it": text}, reply=True, timeout=PATIENCE
        )["content"]
        found = reply["user_expressions"]["it"] if reply["status"] == "ok" else reply
        assert found["status"] == "ok", f"{found['ename']}: {found['evalue']}"
        return json.loads(literal_eval(found["data"]["text/plain"]))

    def control(self, label):
        """The control with this label or text."""
        button = self.widget.get_by_role("button", name=label, exact=True)
        labelled = self.widget.get_by_label(label, exact=True)
        return labelled.or_(button).first

    def picture(self, plot=0):
        """The pixels that a plot has painted."""
        return self._chart(plot, "view?.canvas_view.primary.canvas.toDataURL()")

    def rings(self):
        """Where the first plot's rings are drawn, in its coordinates."""
        return self._chart(
            0,
            """[...live.querySelectorAll(".wb-ring")].map(ring => {
                const [box, own] = [view.el, ring].map(each => each.getBoundingClientRect())
                return [view.frame.x_scale.invert(own.x + own.width / 2 - box.x),
                        view.frame.y_scale.invert(own.y + own.height / 2 - box.y)]
            })""",
        )

    def lines(self, plot=0):
        """The points of each line that a plot shows, without those that break it."""
        return self._chart(
            plot,
            """view.model.renderers.filter(r => r.visible && r.glyph?.type == "Line").map(r => {
                const [x, y] = [r.glyph.x, r.glyph.y].map(c => r.data_source.get_column(c.field))
                return [...x].map((_, i) => [x[i], y[i]]).filter(p => p.every(isFinite))
            })""",
        )

    def limits(self, plot=0):
        """The ranges of x and y in view."""
        return self._chart(
            plot, "[view.model.x_range, view.model.y_range].map(r => [r.start, r.end])"
        )

    def pixel(self, x, y, plot=0):
        """Where in the page a point of a plot is."""
        self.widget.locator(".wb-plot").nth(plot).scroll_into_view_if_needed()
        return self._chart(
            plot,
            f"[view.el.getBoundingClientRect().x + view.frame.x_scale.compute({x}),"
            f" view.el.getBoundingClientRect().y + view.frame.y_scale.compute({y})]",
        )

    def drag(self, start, end, plot=0):
        """Press, move and release the mouse between two points, in the plot's coordinates."""
        start, end = self.pixel(*start, plot), self.pixel(*end, plot)
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=8)
        self.page.mouse.up()

    def touch_drag(self, start, end):
        """The same with a finger, on the first plot."""
        session = self.page.context.new_cdp_session(self.page)
        (x0, y0), (x1, y1) = self.pixel(*start), self.pixel(*end)
        for step in range(9):
            point = {"x": x0 + (x1 - x0) * step / 8, "y": y0 + (y1 - y0) * step / 8}
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def zoom(self, start, end, plot=0):
        """Zoom to the box between two points."""
        before, figure = self.limits(plot), self.widget.locator(".wb-plot").nth(plot)
        figure.get_by_title("Box Zoom").click()
        self.drag(start, end, plot)
        wait_for(lambda: self.limits(plot) != before, "the zoom")

    @contextmanager
    def changing(self, expression, plot=0):
        """Assert that the block changes both an expression in the kernel and a plot's picture."""
        value, picture = self.value(expression), self.picture(plot)
        yield
        wait_for(lambda: self.picture(plot) != picture, "the picture to change")
        wait_for(lambda: self.value(expression) != value, f"{expression} to change")

    @contextmanager
    def timing(self, plot=0):
        """A list that gets the milliseconds from the block's last input to the plot's repaint."""
        self.page.wait_for_timeout(400)
        self._chart(plot, STOPWATCH)
        elapsed = []
        yield elapsed
        self.page.wait_for_function("window.stopwatch.elapsed", polling=50)
        elapsed.append(self.page.evaluate("window.stopwatch.elapsed"))

    def serious_violations(self):
        """What axe-core finds in the widget. Bokeh's toolbar is not our markup."""
        from axe_playwright_python.sync_playwright import Axe

        scope = {"include": [".wb-widget"], "exclude": [".wb-canvas"]}
        found = Axe().run(self.page, context=scope).response["violations"]
        return [
            (each["id"], node["html"])
            for each in found
            for node in each["nodes"]
            if each["impact"] in ("serious", "critical")
        ]

    def _chart(self, plot, expression):
        return self.widget.evaluate(
            f"""root => {{
                const holder = root.querySelectorAll(".wb-plot")[{plot}]
                const top = el => el.getRootNode().host ? top(el.getRootNode().host) : el
                const live = holder.querySelector(".wb-live")
                const view = live ? live.chart : {CHARTS}.find(v => holder.contains(top(v.el)))
                return {expression}
            }}"""
        )
