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

  // A quick page can put another button under the pointer between the two halves of a double click.
  let firstClicked;
  document.addEventListener("click", (event) => {
    const box = event.target.closest("[data-testid=stElementContainer]:has([data-testid=stButton])");
    const key = box?.className.match(/st-key-\S+/)?.[0];
    if (event.detail < 2) firstClicked = key;
    else if (key && key !== firstClicked) event.stopImmediatePropagation();
  }, true);

  // For `copy_button`. The newer clipboard API is missing on a classroom's plain HTTP.
  let copied;
  window.upslopeCopy = (text) => {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
      copied = text;
    };
    document.addEventListener("copy", fill);
    document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return copied === text;
  };
  // Some browsers allow copying only during the click, when the text on the screen may not be final.
  document.addEventListener("click", (event) => {
    const around = event.target.closest("[class*=st-key-copy-] button")?.closest("[class*=st-key-copyable-]");
    if (around) window.upslopeCopy(around.querySelector("code").textContent);
  }, true);
}
