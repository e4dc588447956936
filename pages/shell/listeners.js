// What Streamlit's own front end lacks. A page may mount this script again, so it listens only once.
if (!window.upslopeListens) {
  window.upslopeListens = true;

  // A menu's content sits at the end of the document, far from its button in the order of Tab.
  document.addEventListener("keydown", (event) => {
    const button = document.querySelector("[data-testid=stPopoverButton][aria-expanded=true]");
    const menu = document.querySelector("[data-testid=stPopoverBody]");
    if (event.key !== "Tab" || !button || !menu) return;
    // While the focus is outside, the menu keeps its own stops' tabindex in data-tabindex.
    const stops = [...menu.querySelectorAll("a, button, input, [tabindex]")].filter(
      (stop) => (stop.tabIndex !== -1 || "tabindex" in stop.dataset) && !stop.disabled && stop.checkVisibility(),
    );
    const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)];
    const next = event.target === button ? first : event.target === last ? button : null;
    if (next) {
      event.preventDefault();
      next.focus();
    }
  }, true);

  // Plotly takes a swipe on a chart as a zoom. Kept from it, a swipe scrolls, and a tap still shows values.
  document.addEventListener("touchstart", (event) => {
    if (event.target.closest(".js-plotly-plot .draglayer")) event.stopPropagation();
  }, {capture: true, passive: true});

  // The Copy button of `copyable`. The newer clipboard API is missing on a classroom's plain HTTP.
  document.addEventListener("click", (event) => {
    const button = event.target.closest("[class*=st-key-copy-] button");
    if (!button) return;
    getSelection().selectAllChildren(button.closest("[class*=st-key-copyable-]").querySelector("code"));
    document.execCommand("copy");
    getSelection().removeAllRanges();
  }, true);
}
