// The files that one attempt of a task has kept.
import { get, messageOf, queryOf } from "./api.js";
import { notify } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { number, shellWord, size } from "./format.js";
import { button, copyable, muted, section, table } from "./widgets.js";

const pageSize = "100";

/** @param {number} bytes */
const fileSize = (bytes) => (bytes < 1024 ? `${number(bytes)} B` : size(bytes / 2 ** 20));

/** @param {string} name a job's full name @param {string} task its index @param {string[]} patterns @param {AbortSignal} signal */
export function outputList(name, task, patterns, signal) {
  const base = `/candor/v1/${name}`;
  const element = h("div", { class: "outputs" });
  const listed = patterns.map((pattern, i) => [i > 0 && ", ", h("code", {}, pattern)]);
  /** @type {number | undefined} The attempt whose files are on the page. */
  let loaded;

  /** @param {API["TaskOutput"]} file */
  const link = ({ path, attempt }) => h("a", { download: true, href: `${base}/tasks/${task}/output?${queryOf({ path, attempt: String(attempt) })}` }, path);

  /** Shows the next page below the files so far. @param {number} attempt @param {API["TaskOutput"][]} earlier @param {string} [pageToken] */
  async function load(attempt, earlier, pageToken) {
    /** @type {API["OutputPage"]} */
    const page = await get(`${base}/outputs?${queryOf({ task, attempt: String(attempt), pageSize, pageToken })}`, signal);
    const files = [...earlier, ...page.outputs];
    const showMore = () => load(attempt, files, page.nextPageToken).catch((error) => signal.aborted || notify(messageOf(error)));
    patch(element, section(`Outputs of attempt ${attempt}`,
      files.length > 0 && table(files, { File: link, Size: (file) => fileSize(file.size) }, { key: (file) => file.path }),
      files.length === 0 && !page.nextPageToken && h("p", {}, muted("No files are stored for ", listed, ".")),
      page.nextPageToken && h("div", { class: "actions" }, button("Show more files", showMore)),
      files.length > 0 && copyable(`candor fetch ${shellWord(name)} --task ${task} --attempt ${attempt}`)));
    loaded = attempt;
  }

  /** @param {API["Attempt"]} [attempt] */
  async function show(attempt) {
    if (patterns.length === 0) return;
    if (!attempt?.outcome) {
      loaded = undefined;
      patch(element, section("Outputs", h("p", {}, muted("The files that match ", listed, " are stored when the task ends."))));
    } else if (attempt.attempt !== loaded) {
      await load(attempt.attempt, []);
    }
  }
  return { element, show };
}
