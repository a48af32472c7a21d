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
from itertools import count
from pathlib import Path

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
PATIENCE = 120  # seconds; a first call compiles kernels
expect.set_options(timeout=PATIENCE * 1000)
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},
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
DRAWN = """[...document.querySelectorAll(".wb-plot")].map(plot => {
    const live = plot.querySelector(".wb-live")
    if (!live) return plot.querySelector("[data-root-id] > *") != null
    return live.chart !== undefined && (live.chart?.has_finished() ?? true)
}).reduce((all, each) => (all ?? true) && each, null)"""
CELL = """exec(CODE)
echo = __import__("ipywidgets").Text(description="Echo")
display(w, echo)"""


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
        (home / "notebooks").mkdir()
        places = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "runtime", "data")}
        own = {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": secrets.token_hex()}
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
        with (home / "log").open("w") as log:
            server = subprocess.Popen(
                command, cwd=home / "notebooks", env=os.environ | places | own, stderr=log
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
    def notebook(self):
        """A notebook that runs in the repository's root, and whose first cell shows a widget."""
        name = f"n{next(self._numbers)}"
        cell = nbformat.v4.new_code_cell(CELL)
        spec = {"kernelspec": {"name": "python3", "display_name": "Python"}}
        file = self.home / "notebooks" / f"{name}.ipynb"
        nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=spec), file)
        page = self.browser.new_page(viewport={"width": 1280, "height": 1600})
        page.set_default_timeout(PATIENCE * 1000)
        notebook = Notebook(page, self.url)
        page.goto(f"{self.url}/lab/workspaces/{name}/tree/{file.name}?token={self.token}")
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

    def __init__(self, page, url):
        self.page, self.errors, self.kernel = page, [], BlockingKernelClient()
        self.widget = page.locator(".wb-widget").first
        page.on("console", lambda m: m.type == "error" and self.errors.append(m.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.route(lambda address: not address.startswith(url), self._refuse)

    def _refuse(self, route):
        self.errors.append(f"A request left the machine: {route.request.url}")
        route.abort()

    def connect(self, connection_file):
        self.kernel.load_connection_file(str(connection_file))
        self.kernel.start_channels(iopub=False, hb=False)
        self._enter()

    def restart(self):
        """Restart the kernel as a user does."""
        self.page.get_by_title("Restart the kernel").first.click()
        with self.page.expect_response(lambda response: "/restart" in response.url):
            self.page.get_by_role("button", name="Confirm Kernel Restart").click()
        self._enter()

    def _enter(self):
        self.run(f"import os, sys; os.chdir({str(ROOT)!r}); sys.path.append(os.getcwd())")
        self.page.get_by_text("| Idle").wait_for()

    def show(self, code):
        """Run code that leaves a widget in `w`, in place of the last, and wait for its plots."""
        self.run(f"CODE = {code!r}")
        self.page.evaluate("document.querySelector('.wb-widget')?.classList.remove('wb-widget')")
        self.errors.clear()  # JupyterLab's own start is not under test
        self.page.locator(".jp-Cell .cm-content").first.click()
        self.page.keyboard.press("Control+Enter")
        failure = self.page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        failure = failure.filter(has_text="Traceback").or_(self.page.locator(".wb-error"))
        self.widget.or_(failure).first.wait_for()
        assert not failure.count(), failure.first.inner_text()
        self.page.wait_for_function(DRAWN)

    def reload(self):
        """Save the notebook, and load the page anew."""
        self.page.locator(".jp-Cell .cm-content").first.click()
        with self.page.expect_response(
            lambda response: response.request.method == "PUT" and "/contents/" in response.url
        ):
            self.page.keyboard.press("Control+s")
        errors = list(self.errors)
        self.page.reload()
        self.page.wait_for_function(DRAWN)
        self.errors[:] = errors

    def run(self, code):
        self.value("None", code)

    def until(self, expression):
        """Wait for an expression in the kernel to be true."""
        wait_for(lambda: self.value(f"bool({expression})"), expression)

    def settle(self):
        """Wait until the kernel has had all that the page sent, and the page all its answers."""
        mark = secrets.token_hex(4)
        self.page.get_by_label("Echo").fill(mark)
        self.until(f"echo.value == {mark!r}")
        self.run("w.result; echo.value = ''")
        expect(self.page.get_by_label("Echo")).to_have_value("")
        self.page.wait_for_function(DRAWN)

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
        return self.page.evaluate(
            f"""() => {{
                const holder = document.querySelectorAll(".wb-plot")[{plot}]
                const top = el => el.getRootNode().host ? top(el.getRootNode().host) : el
                const live = holder.querySelector(".wb-live")
                const view = live ? live.chart : {CHARTS}.find(v => holder.contains(top(v.el)))
                return {expression}
            }}"""
        )
