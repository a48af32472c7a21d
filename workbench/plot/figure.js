// Draws the charts of `embedding.py`. The widgets' plots use `loadBokeh`, `embed` and `fit` too.
//
// A notebook attaches and detaches outputs as it likes, and Bokeh can draw only into an attached
// element. So a figure is a custom element, which the browser tells whenever it is attached.

const LETTER = 6.5; // the average width of a letter in pixels, as in `style.py`

// Bokeh by name, as promises. It stays out of `window.Bokeh`, where it would disturb Panel.
const libraries = (globalThis.workbenchBokeh ??= {});

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function loadBokeh(name, packed) {
  libraries[name] ??= unpack(packed).then((source) => {
    const scope = {};
    new Function(source).call(scope);
    return scope.Bokeh;
  });
  return libraries[name];
}

// Draws one chart, and returns its view. `view.remove()` then frees all of it.
async function embed(Bokeh, item, place) {
  const view = (await Bokeh.embed.embed_item(item, place)).get_by_id(item.root_id);
  Bokeh.documents.splice(Bokeh.documents.indexOf(view.model.document), 1);
  view.fullSize = [view.model.frame_width, view.model.frame_height];
  return view;
}

// Fits a chart into so many pixels of width. On a narrow page the frame gives way and keeps its
// shape, down to 0.4 of its size; the legend and the lines of the note get shorter too.
function fit({ model, el, frame, fullSize }, room) {
  if (!room || !fullSize.every(Boolean)) return; // a hidden page, or a user's own kind of plot
  if (model.x_range.type == "FactorRange") return; // a matrix needs room for its words, and scrolls
  const margins = el.offsetWidth - frame.bbox.width + 8;
  const scale = Math.min(Math.max((room - margins) / fullSize[0], 0.4), 1);
  const [frame_width, frame_height] = fullSize.map((size) => Math.round(size * scale));
  model.setv({ frame_width, frame_height });
  if (scale == 1) return;
  const line = new RegExp(`(.{1,${Math.round(frame_width / LETTER)}})( |$)`, "g");
  for (const each of model.below) {
    if (each.type == "Legend") each.ncols = 2;
    if (each.name == "note") each.text = each.text.replaceAll("\n", " ").replace(line, "$1\n").trim();
  }
}

class Figure extends HTMLElement {
  charts = [];
  queue = Promise.resolve();
  sizes = new ResizeObserver(() => requestAnimationFrame(() => this.shrink()));

  connectedCallback() {
    this.queue = this.queue.then(() => this.draw()).catch((error) => this.fail(error));
  }

  disconnectedCallback() {
    this.queue = this.queue.then(() => this.clear());
  }

  async draw() {
    this.words ??= this.textContent;
    const Bokeh = await loadBokeh(this.dataset.library, this.dataset.source);
    const items = JSON.parse(await unpack(this.dataset.charts));
    this.clear();
    this.replaceChildren();
    this.style.cssText = "display:flex; flex-wrap:wrap; gap:12px; align-items:flex-start";
    for (const item of items) {
      const place = this.appendChild(document.createElement("div"));
      place.style.cssText = "max-width:100%; overflow-x:auto; background:white";
      this.charts.push(await embed(Bokeh, item, place));
    }
    this.sizes.observe(this);
  }

  shrink() {
    for (const chart of this.charts) fit(chart, this.clientWidth);
  }

  clear() {
    this.sizes.disconnect();
    for (const chart of this.charts.splice(0)) chart.remove();
  }

  fail(error) {
    this.textContent = `${this.words} This figure could not be drawn (${error.message}).`;
  }
}

if (!customElements.get("workbench-figure")) customElements.define("workbench-figure", Figure);
