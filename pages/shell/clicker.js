// A presenter's clicker sends arrow or page keys, which press the Learn page's two unseen buttons.
// A button's own shortcut would not do: it takes one key, and the switch that has the focus would move too.
if (!window.upslopeClicker) {
  window.upslopeClicker = true;
  const ways = {ArrowRight: "forward", PageDown: "forward", ArrowLeft: "back", PageUp: "back"};
  const typing = "textarea, [contenteditable], input:not([type=radio], [type=range])";

  // Someone who has reached a row of choices by Tab needs the arrows to move within it.
  let tabbed = false;
  document.addEventListener("pointerdown", () => { tabbed = false; }, true);

  document.addEventListener("keydown", (event) => {
    tabbed ||= event.key === "Tab";
    const button = document.querySelector(`.st-key-clicker-${ways[event.key]} button`);
    const isModified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
    if (!button || isModified || event.target.closest(typing)) return;
    const isOnChoice = tabbed && event.target.closest("[role=radiogroup]");
    if (event.key.startsWith("Arrow") && (isOnChoice || event.target.closest("[data-testid=stSlider]"))) return;
    event.preventDefault();
    event.stopPropagation();
    if (!event.repeat) button.click();
  }, true);
}
