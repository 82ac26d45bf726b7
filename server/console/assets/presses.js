// Makes a double click, or a key that is held down, press a button once.

/** A button with the attribute data-repeatable takes every click. @param {Event} event */
const isOnButton = ({ target }) => target instanceof Element && target.closest("button:not([data-repeatable])") !== null;

/** @param {Event} event */
function ignore(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/**
 * The second click is ignored wherever it lands. By then the first one may have put another
 * control under the pointer, such as Release in place of Hold, or a dialog's answer. For the same
 * reason, a double click on a link presses no button of the next page.
 */
export function ignoreRepeatedPresses() {
  let beganOnButton = false;
  /** @param {MouseEvent} event */
  function onPointer(event) {
    if (event.detail === 1) beganOnButton = isOnButton(event);
    if (event.detail > 1 && (beganOnButton || isOnButton(event))) ignore(event);
  }
  addEventListener("mousedown", onPointer, { capture: true });
  addEventListener("click", onPointer, { capture: true });
  addEventListener("keydown", (event) => {
    if (event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)) ignore(event);
  }, { capture: true });
}
