// Turns the chunks of a task's log into the lines that `candor logs` prints.

/** A line is cut here, so that output without newlines takes bounded memory. */
const maxHeld = 64_000;

/** @typedef {{text: string, stream: string, attempt: number}} Line Its stream is the one that began it. */

/** Puts lines together from chunks, which may end within a line or a character. */
export class Lines {
  /** @type {Line | undefined} */
  unfinished;
  #writer = "";
  #decoder = new TextDecoder();

  /** @param {API["LogEntry"]} entry @returns {Line[]} the lines that this entry completes */
  add({ attempt, stream, data }) {
    // An attempt's runnables and streams continue each other's lines. Another attempt, or Candor itself, begins a new one.
    const writer = String([attempt, stream === "notice"]);
    const lines = writer === this.#writer ? [] : this.#endLine();
    this.#writer = writer;

    const binary = atob(data);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const pieces = this.#decoder.decode(bytes, { stream: true }).split("\n");
    for (const [i, piece] of pieces.entries()) {
      const isLast = i === pieces.length - 1;
      if (isLast && !piece) break;
      this.unfinished ??= { text: "", stream, attempt };
      this.unfinished.text += piece;
      if (isLast && this.unfinished.text.length <= maxHeld) break;
      lines.push(this.unfinished);
      this.unfinished = undefined;
    }
    return lines;
  }

  #endLine() {
    const line = this.unfinished;
    const brokenCharacter = this.#decoder.decode();
    this.unfinished = undefined;
    return line ? [{ ...line, text: line.text + brokenCharacter }] : [];
  }
}

// eslint-disable-next-line no-control-regex -- These are a terminal's colours and movements, its titles and links, and its short sequences.
const escapes = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])/g;

/** Returns a line's text without what only controls a terminal. @param {Line} line */
export const plainText = (line) => line.text.replace(escapes, "").replace(/\r+$/, "");
