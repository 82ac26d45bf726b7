// The server's refusal of a job, as a list.

/** @typedef {{path: string, line: number, text: string}} Mistake Its line is 0 if it has none. */

// A path may have a quoted key, which may hold any sign.
const located = /^(?:line (\d+)|((?:[\w./-]|\[\d+]|\["(?:[^"\\]|\\.)*"(?:\.\.\.)?])+)(?: \(line (\d+)\))?): (.*)$/;

/** Reads "PATH (line N): MESSAGE", of which either of the first two may be absent. @param {string} whole @returns {Mistake} */
function mistakeOf(whole) {
  const [, alone, path = "", afterPath, text = whole] = located.exec(whole) ?? [];
  return { path, line: Number(alone ?? afterPath ?? 0), text };
}

/** Returns them in the order of their lines. @param {string[]} messages */
export const mistakesIn = (messages) =>
  messages.flatMap((message) => message.replace(/^(there are several mistakes:\n|NOT_PERMITTED: )/, "").split("\n"))
    .map((line) => mistakeOf(line.trim())).sort((a, b) => a.line - b.line);
