// Draws the charts of `embedding.py`. The widgets' plots use `loadBokeh` and `embed` too.
//
// A notebook attaches and detaches outputs as it likes, and Bokeh can draw only into an attached
// element. So a figure is a custom element, which the browser tells whenever it is attached.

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
  return view;
}

class Figure extends HTMLElement {
  charts = [];
  queue = Promise.resolve();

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
  }

  clear() {
    for (const chart of this.charts.splice(0)) chart.remove();
  }

  fail(error) {
    this.textContent = `${this.words} This figure could not be drawn (${error.message}).`;
  }
}

if (!customElements.get("workbench-figure")) customElements.define("workbench-figure", Figure);
