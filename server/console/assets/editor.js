// A text area with line numbers, which marks the lines that have mistakes.
import { h, patch } from "./dom.js";

const maxNumberedLines = 5000;

/** It has no maxlength, which would cut a pasted file short in silence. The server refuses one that is too large. */
export function codeEditor() {
  const input = h("textarea", { "aria-label": "Job file", "aria-describedby": "file-mistakes", spellcheck: "false", autocapitalize: "off", wrap: "off" });
  const gutter = h("div", { class: "gutter", "aria-hidden": "true" });
  input.onscroll = () => gutter.scrollTo(0, input.scrollTop);
  return {
    input,
    element: h("div", { class: "editor" }, gutter, input),

    /** @param {number[]} wrong */
    mark(wrong) {
      patch(gutter, input.value.split("\n", maxNumberedLines).map((_, i) => h("div", { class: wrong.includes(i + 1) && "wrong" }, i + 1)));
      gutter.scrollTo(0, input.scrollTop);
      input.ariaInvalid = String(wrong.length > 0);
    },

    /** @param {number} line from 1 */
    select(line) {
      const lines = input.value.split("\n", line);
      const end = lines.join("\n").length;
      input.focus();
      input.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
      input.scrollTop = (line - 4) * parseFloat(getComputedStyle(input).lineHeight);
    },
  };
}
