// The page of a LivePlot. It draws what the kernel sends, and reports clicks and drags.
const CLICK = 3; // pixels that a click may stray

function render({ model, el }) {
  const library = () => [window.wbBokeh, window.Bokeh].find((b) => b?.version == model.get("version"));
  const [holder, layer] = [div("wb-canvas"), div("wb-marks")];
  el.classList.add("wb-live");
  el.append(holder, layer);
  let chart, views, full, state, held, pressed, queue = Promise.resolve();

  function ask() {
    state = undefined;
    model.send({ kind: "open", has_bokeh: Boolean(library()) });
  }

  async function receive(message) {
    if (message.bokeh) {
      const own = {}; // Panel fails if it finds a Bokeh in the window that it did not put there
      if (!library()) new Function(message.bokeh).call(own);
      window.wbBokeh = own.Bokeh ?? window.wbBokeh;
      return;
    }
    if ("whole" in message ? !library() : !state) return; // the answer to `ask` is still to come
    if (!("whole" in message) && message.number != state.number + 1) return ask();
    const stay = message.zoom == "stay" || (message.zoom != "reset" && ranges().some(moved));
    const before = stay && chart && ranges().map((range) => [range.start, range.end]);
    if ("whole" in message) await build(message.whole);
    if (message.changes) chart.model.document.apply_json_patch({ events: message.changes });
    if (message.whole || message.changes) {
      ranges().forEach((range, axis) => {
        const [reset_start, reset_end] = message.frame[axis];
        const [start, end] = (before || message.frame)[axis];
        range.setv({ start, end, reset_start, reset_end });
      });
    }
    state = message;
    mark();
  }

  async function build(item) {
    const place = div("");
    if (item) holder.append(place);
    const built = item && (await library().embed.embed_item(item, place));
    clear();
    holder.replaceChildren(place);
    [views, chart] = [built, built && built.get_by_id(item.root_id)];
    chart?.repainted.connect(mark);
    el.chart = chart;
    full = chart && [chart.model.frame_width, chart.model.frame_height];
    shrink();
  }

  // On a narrow page the frame gives way, and keeps its shape.
  function shrink() {
    const room = el.closest(".wb-widget")?.clientWidth;
    if (!chart || !room) return;
    const margins = chart.el.offsetWidth - chart.frame.bbox.width + 8;
    const scale = Math.min(Math.max((room - margins) / full[0], 0.4), 1);
    const [frame_width, frame_height] = full.map((size) => Math.round(size * scale));
    chart.model.setv({ frame_width, frame_height });
    for (const each of chart.model.below) if (each.type == "Legend" && scale < 1) each.ncols = 2;
  }

  function clear() {
    const documents = chart ? library().documents : [];
    const at = documents.indexOf(chart?.model.document);
    if (at >= 0) documents.splice(at, 1);
    views?.clear();
  }

  const ranges = () => (chart ? [chart.model.x_range, chart.model.y_range] : []);
  const moved = (r) =>
    Math.abs(r.start - r.reset_start) + Math.abs(r.end - r.reset_end) > 1e-6 * Math.abs(r.end - r.start);
  // Pixels are counted from the corner of the frame, which `layer` covers.
  const pixel = ([x, y]) => {
    const { x_scale, y_scale, bbox } = chart.frame;
    return [x_scale.compute(x) - bbox.left, y_scale.compute(y) - bbox.top];
  };
  const point = ([x, y]) => {
    const { x_scale, y_scale, bbox } = chart.frame;
    return [x_scale.invert(bbox.left + clamp(x, bbox.width)), y_scale.invert(bbox.top + clamp(y, bbox.height))];
  };
  const pointer = (event) => {
    const box = layer.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };

  function mark() {
    layer.hidden = !chart || !state;
    if (layer.hidden) return;
    const { left, top, width, height } = chart.frame.bbox, { rings, dots, line } = state;
    layer.style.cssText = `left:${left}px; top:${top}px; width:${width}px; height:${height}px`;
    layer.style.setProperty("--ring", `${rings?.size}px`);
    layer.classList.toggle("wb-placing", Boolean(rings?.placing));
    const marks = [
      ...(rings?.points ?? []).map((at, i) => [
        i == rings.chosen ? "wb-ring wb-chosen" : "wb-ring",
        held?.view == rings.view && held.ring == i && held.to ? held.to : at,
        rings.names[i],
      ]),
      ...dots.map((at) => ["wb-dot", at]),
      ...(line == null ? [] : [["wb-line", [line, chart.model.y_range.end]]]),
    ];
    while (layer.children.length > marks.length) layer.lastChild.remove();
    marks.forEach(([className, at, name], i) => {
      const each = layer.children[i] ?? layer.appendChild(div(""));
      [each.style.left, each.style.top] = pixel(at).map((p) => `${p}px`);
      [each.className, each.dataset.name] = [className, name ?? ""];
    });
  }

  function press(event) {
    if (event.button != 0 || !state?.rings || !chart) return;
    const from = pointer(event), { view, points } = state.rings;
    pressed = { view, from };
    if (!event.target.classList.contains("wb-ring")) return;
    const gaps = points.map((at) => distance(pixel(at), from)); // rings may overlap
    const ring = gaps.indexOf(Math.min(...gaps));
    held = { view, ring, grip: pixel(points[ring]).map((p, axis) => p - from[axis]) };
    layer.setPointerCapture(event.pointerId);
    event.preventDefault();
  }

  function move(event) {
    if (!held || !(held.to || distance(pointer(event), pressed.from) > CLICK)) return;
    held.to = point(pointer(event).map((p, axis) => p + held.grip[axis]));
    mark();
  }

  function release(event) {
    const at = pointer(event);
    if (held) {
      const { view, ring, to } = held;
      if (to && state?.rings.view == view) state.rings.points[ring] = to; // until the kernel answers
      model.send({ kind: "edit", view, ring, to });
    } else if (pressed && state?.rings.placing && distance(at, pressed.from) <= CLICK) {
      const inside = [layer.clientWidth, layer.clientHeight].every((size, i) => clamp(at[i], size) == at[i]);
      if (inside) model.send({ kind: "edit", view: pressed.view, to: point(at) });
    }
    cancel();
  }

  function cancel() {
    held = pressed = undefined;
    mark();
  }

  const listeners = { pointerdown: press, pointermove: move, pointerup: release, pointercancel: cancel };
  for (const [name, listener] of Object.entries(listeners)) el.addEventListener(name, listener, true);
  // Each view changes its own copy of a message, in the order in which they came.
  model.on("msg:custom", (message) => {
    queue = queue.then(() => receive(structuredClone(message))).catch(console.error);
  });
  const attached = new ResizeObserver(() => {
    nameControls(el.closest(".wb-widget"));
    requestAnimationFrame(shrink);
  });
  for (const each of [el, document.body]) attached.observe(each);
  ask();
  return () => (attached.disconnect(), clear());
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

const div = (className) => Object.assign(document.createElement("div"), { className });
const clamp = (value, most) => Math.min(Math.max(value, 0), most);
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

export default { render };
