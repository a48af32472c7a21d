// ipywidgets gives screen readers no name for a slider, and no way to announce a change.
// `element` is the output that holds this script, inside the widget.
const name = (root) => {
  for (const slider of root.querySelectorAll(".widget-slider")) {
    const label = slider.querySelector(".widget-label").textContent;
    for (const part of slider.querySelectorAll(".noUi-handle, .widget-readout")) {
      part.setAttribute("aria-label", label);
    }
    slider.querySelector(".widget-readout")?.setAttribute("role", "textbox");
  }
  for (const status of root.querySelectorAll(".wb-status")) status.setAttribute("role", "status");
};
const start = (tries) => {
  const root = element.closest(".wb-widget");
  if (root) {
    name(root);
    new MutationObserver(() => name(root)).observe(root, { childList: true, subtree: true });
  } else if (tries) {
    setTimeout(start, 100, tries - 1);
  }
};
start(600);
