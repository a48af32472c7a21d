
// The page of a LivePlot, which follows `plot/figure.js`. It draws what the kernel sends, and
// reports clicks and drags. It starts when both its element is attached and its model is known.

const CLICK = 3; // pixels that a click may stray
const ATTEMPTS = 3; // to draw, before the plot says why it cannot
const models = (globalThis.workbenchModels ??= new Map());

async function initialize({ model }) {
  const id = model.get("plot_id");
  models.set(id, await model.widget_manager.get_model(id));
  dispatchEvent(new Event(`workbench-model-${id}`));
}

class Plot extends HTMLElement {
  chart; // Bokeh's view; null where there is no figure, and undefined until that is known
  state; // the kernel's last message; undefined while the whole plot has been asked for
  holder = div("wb-canvas");
  layer = div("wb-marks"); // covers the frame, from whose corner pixels are counted
  queue = Promise.resolve();
  failures = 0;

  connectedCallback() {
    this.tabIndex = -1;
    this.attached = new AbortController();
    const options = { signal: this.attached.signal, capture: true };
    addEventListener(`workbench-model-${this.dataset.model}`, this.start, options);
    this.addEventListener("pointerdown", this.press, options);
    this.addEventListener("pointermove", this.move, options);
    this.addEventListener("pointerup", this.release, options);
    this.addEventListener("pointercancel", this.cancel, options);
    this.sizes = new ResizeObserver(() => requestAnimationFrame(() => this.shrink()));
    for (const each of [this, this.closest(".wb-widget") ?? this]) this.sizes.observe(each);
    nameControls(this.closest(".wb-widget"));
    this.start();
  }

  disconnectedCallback() {
    this.attached.abort();
    this.sizes.disconnect();
    this.model?.off("msg:custom", this.listen);
    this.queue = this.queue.then(() => this.clear());
  }

  // A notebook that is opened again has new models under the old names.
  start = () => {
    this.model?.off("msg:custom", this.listen);
    this.model = models.get(this.dataset.model);
    this.model?.on("msg:custom", this.listen);
    if (this.model) this.queue = this.queue.then(() => this.ask()).catch(this.fail);
  };

  // Each view changes its own copy of a message, in the order in which they came.
  listen = (message) => {
    this.queue = this.queue.then(() => this.receive(structuredClone(message))).catch(this.fail);
  };

  ask() {
    this.state = undefined;
    try {
      this.model.send({ kind: "open", has_bokeh: this.dataset.library in libraries });
    } catch {
      // The model is that of a notebook that was closed. The plot starts anew with its successor.
      this.clear();
      this.replaceChildren("This plot is waiting for the kernel. If it has stopped, run the cell again.");
    }
  }

  fail = (error) => {
    this.clear();
    if (!this.isConnected) return; // it starts anew when it is attached
    if (++this.failures < ATTEMPTS) return this.start();
    const again = Object.assign(document.createElement("button"), { textContent: "Draw it again" });
    again.onclick = this.start;
    this.replaceChildren(`This plot could not be drawn (${error.message}). `, again);
  };

  async receive(message) {
    const { library } = this.dataset;
    if (message.bokeh) return loadBokeh(library, message.bokeh);
    if ("whole" in message) {
      if (!(library in libraries)) return; // the answer to `ask` is still to come
    } else {
      if (!this.state) return;
      if (message.number != this.state.number + 1) return this.ask();
    }
    const zoomed = message.zoom != "reset" && this.zoomed();
    const kept = (zoomed || message.zoom == "stay") && this.chart && this.limits();
    if ("whole" in message) await this.build(await libraries[library], message.whole);
    if (message.changes) this.chart.model.document.apply_json_patch({ events: message.changes });
    if (message.whole || message.changes) {
      this.ranges().forEach((range, axis) => {
        const [reset_start, reset_end] = message.frame[axis];
        const [start, end] = (kept || message.frame)[axis];
        range.setv({ start, end, reset_start, reset_end });
      });
      if (!zoomed) this.unzoomed = this.limits();
    }
    this.state = message;
    this.failures = 0;
    this.mark();
  }

  // The old chart stays in view until the new one is drawn over it.
  async build(Bokeh, item) {
    if (this.firstChild != this.holder) this.replaceChildren(this.holder, this.layer);
    const place = this.holder.appendChild(div(""));
    const chart = item && (await embed(Bokeh, item, place));
    this.chart?.remove();
    this.holder.replaceChildren(place);
    this.chart = chart;
    chart?.repainted.connect(() => this.mark());
    this.shrink();
  }

  clear() {
    this.chart?.remove();
    this.chart = this.state = undefined;
  }

  shrink() {
    if (this.chart) fit(this.chart, this.closest(".wb-widget")?.clientWidth);
  }

  ranges() {
    return [this.chart.model.x_range, this.chart.model.y_range];
  }

  limits() {
    return this.ranges().map((range) => [range.start, range.end]);
  }

  // Whether the user has chosen the limits: they are neither ours nor those of the reset button.
  zoomed() {
    if (!this.chart || !this.unzoomed) return false;
    const reset = this.ranges().map((range) => [range.reset_start, range.reset_end]);
    return [this.unzoomed, reset].every((limits) => this.limits().some((axis, i) => differs(axis, limits[i])));
  }

  pixel([x, y]) {
    const { x_scale, y_scale, bbox } = this.chart.frame;
    return [x_scale.compute(x) - bbox.left, y_scale.compute(y) - bbox.top];
  }

  point(pixel) {
    const { x_scale, y_scale, bbox } = this.chart.frame;
    const [x, y] = this.inFrame(pixel);
    return [x_scale.invert(bbox.left + x), y_scale.invert(bbox.top + y)];
  }

  inFrame([x, y], margin = 0) {
    const { width, height } = this.chart.frame.bbox;
    return [clamp(x, margin, width - margin), clamp(y, margin, height - margin)];
  }

  pointer(event) {
    const box = this.layer.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  }

  // Unless the user has zoomed, a ring beyond the frame is shown dashed at its edge, within reach.
  ringMarks() {
    const { rings } = this.state;
    const { held } = this;
    const pinning = !this.zoomed();
    return (rings?.points ?? []).map((point, i) => {
      const at = this.pixel(held?.to && held.view == rings.view && held.ring == i ? held.to : point);
      const pinned = pinning && distance(at, this.inFrame(at)) > 1;
      const classes = ["wb-ring", i == rings.chosen && "wb-chosen", pinned && "wb-beyond"];
      return {
        className: classes.filter(Boolean).join(" "),
        at: pinned ? this.inFrame(at, rings.size / 2) : at,
        name: rings.names[i],
      };
    });
  }

  mark() {
    const { chart, state, layer } = this;
    layer.hidden = !chart || !state;
    if (layer.hidden) return;
    const { left, top, width, height } = chart.frame.bbox;
    layer.style.cssText = `left:${left}px; top:${top}px; width:${width}px; height:${height}px`;
    layer.style.setProperty("--ring", `${state.rings?.size}px`);
    layer.classList.toggle("wb-placing", Boolean(state.rings?.placing));
    const marks = [...this.ringMarks(), ...state.dots.map((dot) => ({ className: "wb-dot", at: this.pixel(dot) }))];
    if (state.line != null) marks.push({ className: "wb-line", at: this.pixel([state.line, chart.model.y_range.end]) });
    while (layer.children.length > marks.length) layer.lastChild.remove();
    marks.forEach(({ className, at, name }, i) => {
      const each = layer.children[i] ?? layer.appendChild(div(""));
      each.className = className;
      each.dataset.name = name ?? "";
      each.style.left = `${at[0]}px`;
      each.style.top = `${at[1]}px`;
    });
  }

  press(event) {
    if (event.button != 0 || !this.state?.rings || !this.chart) return;
    const from = this.pointer(event);
    const { view } = this.state.rings;
    this.pressed = { view, from };
    if (!event.target.classList.contains("wb-ring")) return;
    this.focus({ preventScroll: true }); // a box that loses the focus sends what was typed in it
    const places = this.ringMarks().map((each) => each.at);
    const gaps = places.map((at) => distance(at, from)); // rings may overlap
    const ring = gaps.indexOf(Math.min(...gaps));
    this.held = { view, ring, grip: places[ring].map((at, axis) => at - from[axis]) };
    this.layer.setPointerCapture(event.pointerId);
    event.preventDefault();
  }

  move(event) {
    const { held } = this;
    if (!held || !this.chart) return;
    const at = this.pointer(event);
    if (!held.to && distance(at, this.pressed.from) <= CLICK) return;
    held.to = this.point(at.map((value, axis) => value + held.grip[axis]));
    this.mark();
  }

  release(event) {
    const at = this.pointer(event);
    const rings = this.state?.rings;
    if (this.held) {
      const { view, ring, to } = this.held;
      if (to && rings?.view == view) rings.points[ring] = to; // until the kernel answers
      this.model.send({ kind: "edit", view, ring, to });
    } else if (this.pressed && rings?.placing && distance(at, this.pressed.from) <= CLICK) {
      const inside = distance(at, this.inFrame(at)) == 0;
      if (inside) this.model.send({ kind: "edit", view: this.pressed.view, to: this.point(at) });
    }
    this.cancel();
  }

  cancel() {
    this.held = this.pressed = undefined;
    this.mark();
  }
}

// ipywidgets gives screen readers no name for a slider, and no way to announce a change.
function nameControls(root) {
  if (!root || root.named) return;
  root.named = () => {
    for (const part of root.querySelectorAll(".noUi-handle, .widget-readout")) {
      part.ariaLabel = part.closest(".widget-slider").querySelector(".widget-label").textContent;
      part.role ??= "textbox";
    }
    for (const status of root.querySelectorAll(".wb-status")) status.role = "status";
  };
  root.named();
  new MutationObserver(root.named).observe(root, { childList: true, subtree: true });
}

// JupyterLab would take a plain key on a list or a button as a command for the cell: "m" makes it
// Markdown, and "dd" deletes it. Saving, running the cell and Escape stay JupyterLab's.
function keepKey(event) {
  if (!event.target.closest?.(".wb-widget")) return;
  const command = event.ctrlKey || event.metaKey || event.key == "Escape";
  const running = event.key == "Enter" && (event.shiftKey || event.altKey);
  event.target.toggleAttribute("data-lm-suppress-shortcuts", !command && !running);
}

const div = (className) => Object.assign(document.createElement("div"), { className });
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const differs = (a, b) => distance(a, b) > 1e-6 * Math.abs(a[1] - a[0]);

if (!customElements.get("workbench-plot")) {
  customElements.define("workbench-plot", Plot);
  addEventListener("keydown", keepKey, true);
}

export default { initialize };
