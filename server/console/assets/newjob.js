// The page for writing and submitting a job. As the user types, it says whether the job would start.
import { call, get, isTransient, jobName, may, messageOf, pathOf, queryOf, session } from "./api.js";
import { notify } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { codeEditor } from "./editor.js";
import { explanation } from "./explanation.js";
import { shellWord } from "./format.js";
import { examples, fields, fileOf } from "./jobform.js";
import { live, refresh } from "./live.js";
import { specOf } from "./spec.js";
import { badge, button, copyable, empty, field, form, heading, jobHref, section, select, valuesOf } from "./widgets.js";

/** Reads the server's "PATH (line N): MESSAGE", of which either of the first two may be absent. @param {string} message */
const mistakesIn = (message) =>
  message.replace(/^there are several mistakes:\n/, "").split("\n").map((whole) => {
    const [, path = "", inPath, alone, text = whole] = /^\s*(?:([^\s:]+)(?: \(line (\d+)\))?|line (\d+)): (.*)$/.exec(whole) ?? [];
    return { path, line: Number(inPath ?? alone ?? 0), text };
  });

/** @param {Record<string, string>} values */
const jobsOf = ({ project, location }) => `/v1/${pathOf("projects", project, "locations", location, "jobs")}`;

/** @param {Record<string, string>} values @param {string} file */
function commands(values, file) {
  let end = "JOB";
  while (file.split("\n").includes(end)) end += "_";
  const input = `<<'${end}'\n${file.trimEnd()}\n${end}`;
  const url = location.origin + jobsOf(values) + (values.id && `?${queryOf({ jobId: values.id })}`);
  return {
    curl: `curl -H "Authorization: Bearer $(candor token)" ${shellWord(url)} --data-binary @- ${input}`,
    gcloud: `CLOUDSDK_API_ENDPOINT_OVERRIDES_BATCH=${shellWord(`${location.origin}/`)} CLOUDSDK_AUTH_ACCESS_TOKEN=$(candor token) \\\n` +
      `gcloud batch jobs submit ${values.id && `${shellWord(values.id)} `}--project ${shellWord(values.project)} --location ${shellWord(values.location)} --config - ${input}`,
  };
}

/** @param {Visit} visit */
export async function show(visit) {
  const { root, query, signal } = visit;
  if (!may("createJob")) return root.append(heading("New job"), empty("Your role may not submit jobs. Ask an admin for a submitter's token."));
  const [, project = session.caller?.project || "default", , place = "local", , original] = query.get("clone")?.split("/") ?? [];
  const editor = codeEditor();
  if (original) editor.input.value = specOf(await get(`/v1/${jobName([project, place, original])}`, signal));
  let inEditor = Boolean(original);
  let edited = Boolean(original);
  let refused = ""; // This is the last draft that the server refused at submission.

  /** @type {Map<string, {path: RegExp, input: HTMLElement, note: HTMLElement}>} */
  const inputs = new Map();
  /** @param {{name: string, label: string, path: RegExp, value?: string, placeholder?: string}} what */
  function inputFor({ name, label, path, value, placeholder }) {
    const shared = { name, placeholder, spellcheck: "false", autocapitalize: "off" };
    const input = name === "script" ? h("textarea", { ...shared, rows: 5, maxlength: 1 << 19 }, value) : h("input", { ...shared, value, maxlength: 512, required: name === "project" || name === "location" });
    const note = h("small", { class: "mistake" });
    inputs.set(name, { path, input, note });
    return field(label, input, note);
  }
  const scope = h("div", { class: "fields" }, [
    { name: "id", label: "Name", path: /job.?id|already exists/i, placeholder: "Made up for you" },
    { name: "project", label: "Project", path: /project/, value: project }, { name: "location", label: "Location", path: /location/, value: place },
  ].map(inputFor));
  const example = select("", { "": "Choose one", ...Object.fromEntries(Object.keys(examples).map((name) => [name, name])) });
  const short = h("div", { class: "fields" }, fields.map(inputFor));
  const long = h("div", { class: "stack" }, field("Example", example), editor.element);
  const modes = h("div", { class: "tabs" });
  const verdict = h("div", { "aria-live": "polite" });
  const lines = h("div");
  const mistakes = h("ul", { id: "file-mistakes", class: "mistake" });
  const submitButton = h("button", { class: "primary" }, "Submit");
  const sheet = form("stack", submit, scope, modes, short, long, mistakes, h("div", {}, submitButton));
  const file = () => (inEditor ? editor.input.value : fileOf(valuesOf(sheet)));
  const draft = () => JSON.stringify([valuesOf(sheet), file(), inEditor]);

  /** @param {boolean} toEditor */
  function setMode(toEditor) {
    if (!edited) editor.input.value = fileOf(valuesOf(sheet));
    inEditor = toEditor;
    short.hidden = toEditor;
    long.hidden = !toEditor;
    patch(modes, ["Form", "JSON or YAML"].map((text, i) => h("button", { type: "button", "aria-pressed": String(toEditor === Boolean(i)), onclick: () => setMode(Boolean(i)) }, text)));
    refresh();
  }

  /** @param {string} [message] the server's refusal */
  function showMistakes(message) {
    const all = message ? mistakesIn(message) : [];
    const unplaced = new Set(all);
    for (const { path, input, note } of inputs.values()) {
      const own = [...unplaced].filter((m) => (scope.contains(input) ? !m.line && path.test(m.path || m.text) : !inEditor && path.test(m.path)));
      for (const m of own) unplaced.delete(m);
      note.textContent = own.map((m) => m.text).join(" ");
      input.ariaInvalid = String(own.length > 0);
    }
    editor.mark(all.map((m) => m.line));
    patch(mistakes, [...unplaced].map((m) => h("li", {}, inEditor && m.line > 0 && button(`Line ${m.line}`, () => editor.select(m.line)), " ", m.path && `${m.path}: `, m.text)));
    if (message) patch(verdict, badge("FAILED", "Would be refused"), h("p", {}, "Mend what is marked."));
  }

  /** @param {Record<string, string>} values */
  async function submit(values) {
    const sent = draft();
    submitButton.disabled = true;
    try {
      /** @type {API["Job"]} */
      const job = await call("POST", `${jobsOf(values)}?${queryOf({ jobId: values.id })}`, file());
      location.assign(jobHref(job.name ?? ""));
    } catch (error) {
      if (isTransient(error)) notify(`Look for the job in the list before you submit it again: ${messageOf(error)}.`, true);
      else {
        refused = sent;
        showMistakes(messageOf(error));
      }
    }
    submitButton.disabled = false;
  }

  let typing = 0;
  sheet.oninput = ({ target }) => {
    if (target === example && example.value) editor.input.value = examples[example.value];
    edited ||= target === example || target === editor.input;
    clearTimeout(typing);
    typing = window.setTimeout(refresh, 400);
  };
  setMode(inEditor);
  root.append(heading(original ? `Clone of ${original}` : "New job"),
    h("div", { class: "columns" }, h("section", {}, sheet), h("div", {}, section("Would it start now?", verdict), section("The same from a shell", lines))));

  live(visit, async () => {
    const values = valuesOf(sheet);
    const text = file();
    patch(lines, Object.entries(commands(values, text)).map(([tool, command]) => h("details", {}, h("summary", {}, tool), copyable(command),
      tool === "gcloud" && /^\s*"?candor"?\s*:/m.test(text) && h("p", { class: "mistake" }, "gcloud cannot send the candor object: use curl, or the labels candor-queue and candor-profile."))));
    try {
      /** @type {API["Check"]} */
      const check = await call("POST", `/candor${jobsOf(values)}:check?${queryOf({ jobId: values.id })}`, text, signal);
      if (draft() === refused) return; // The submission's refusal stays until the draft changes.
      showMistakes();
      patch(verdict, check.startsNow ? badge("READY", "Would start now") : [badge("QUEUED", "Would wait"), explanation(check.explanation)],
        check.notes.map((note) => h("p", { class: "muted" }, note)));
    } catch (error) {
      if (isTransient(error) || signal.aborted) throw error;
      showMistakes(messageOf(error));
    }
  }, 15_000);
}
