// The two views of a draft, the form and the editor. Both show one file.
import { call, isTransient, messageOf } from "./api.js";
import { notify } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { blankDraft } from "./draft.js";
import { codeEditor } from "./editor.js";
import { examples } from "./examples.js";
import { nameForm, shortForm } from "./jobform.js";
import { refresh } from "./live.js";
import { button, field, heading, select } from "./widgets.js";

const typingPause = 400;

/** @param {import("./draft.js").Drafts} drafts @param {AbortSignal} signal */
export function draftSheet(drafts, signal) {
  const defaults = blankDraft().name;
  const top = h("div");
  const tabs = h("div", { class: "tabs" });
  const list = h("ul", { id: "file-mistakes", class: "mistake" });
  const editor = codeEditor();
  const example = select("", { "": "Choose one", ...Object.fromEntries(Object.keys(examples).map((name) => [name, name])) });
  const long = h("div", { class: "stack" }, field("Example", example), editor.element);
  const names = nameForm({ project: defaults.project, location: defaults.location }, (name, text) => {
    drafts.current.name[name] = text;
    typed();
  });
  const short = shortForm((name, text) => {
    drafts.current.changes[name] = text;
    edited();
  });
  editor.input.oninput = () => {
    drafts.current.file = editor.input.value;
    drafts.current.changes = {};
    editor.mark([]);
    edited();
  };
  example.oninput = () => {
    if (!example.value) return;
    drafts.replace({ name: { ...drafts.current.name }, file: examples[example.value], changes: {}, inEditor: true });
    showDraft();
  };

  let typing = 0;
  function typed() {
    drafts.save();
    clearTimeout(typing);
    typing = window.setTimeout(refresh, typingPause);
  }

  function edited() {
    drafts.current.isEdited = true;
    example.value = "";
    typed();
  }

  /** @type {{request: string, form: API["JobForm"]} | undefined} */
  let latest;
  const formRequest = () => JSON.stringify({ file: drafts.current.file, changes: drafts.current.changes });

  /** @param {string} request @returns {Promise<API["JobForm"]>} */
  async function readForm(request) {
    try {
      return await call("POST", "/candor/v1/jobForm", request, signal);
    } catch (error) {
      const isRefusedAtFirst = short.element.inert && !isTransient(error);
      if (isRefusedAtFirst) { // The user must be able to mend what was typed.
        short.show({ values: {}, locked: {}, others: [] }, drafts.current.changes);
        short.element.inert = false;
      }
      throw error;
    }
  }

  /** Returns the job with all that has been typed, and brings both views up to date with it. */
  async function settle() {
    while (latest?.request !== formRequest()) {
      const request = formRequest();
      latest = { request, form: await readForm(request) };
    }
    const { form } = latest;
    const { name, changes } = drafts.current;
    short.show(form, changes);
    short.element.inert = false;
    long.inert = false;
    if (Object.keys(changes).length > 0 && editor.input.value !== form.file) editor.input.value = form.file;
    return {
      name: { id: name.id.trim(), project: name.project.trim() || defaults.project, location: name.location.trim() || defaults.location },
      file: form.file, mistakes: form.mistakes,
    };
  }

  /** A view is shown only once it has all that was typed in the other. @param {boolean} inEditor */
  async function switchView(inEditor) {
    try {
      await settle();
    } catch (error) {
      if (!signal.aborted) notify(messageOf(error), true);
      return;
    }
    drafts.current.inEditor = inEditor;
    drafts.save();
    showView();
  }

  function showView() {
    const { inEditor = false } = drafts.current;
    short.element.hidden = inEditor;
    long.hidden = !inEditor;
    patch(tabs, ["Form", "JSON or YAML"].map((text, i) =>
      h("button", { type: "button", "aria-pressed": String(inEditor === Boolean(i)), onclick: () => switchView(Boolean(i)) }, text)));
    refresh();
  }

  /** @param {() => void} change */
  const thenShow = (change) => () => {
    change();
    example.value = "";
    showDraft();
  };

  function showDraft() {
    const { name, file, changes, original, warning } = drafts.current;
    patch(top, heading(original ? `Clone of ${original}` : "New job", null, button("Start over", thenShow(() => drafts.replace(blankDraft())))),
      warning && h("p", { class: "mistake" }, warning),
      drafts.replaced.length > 0 && h("p", { class: "line", role: "status" }, "Your earlier draft has been set aside.",
        button("Restore it", thenShow(() => drafts.restore())), button("Discard it", thenShow(() => drafts.discardReplaced()))));
    names.show(name);
    editor.input.value = file;
    mark([]);
    // Until the server has read this draft, a view that does not show all of it takes no edits.
    short.element.inert = true;
    long.inert = Object.keys(changes).length > 0;
    showView();
  }

  /** @param {number} line */
  async function goToLine(line) {
    await switchView(true);
    editor.select(line);
  }

  /** @param {import("./mistakes.js").Mistake[]} mistakes */
  function mark(mistakes) {
    const ofFile = names.mark(mistakes);
    const notInForm = short.mark(ofFile);
    editor.mark(ofFile.map((m) => m.line));
    patch(list, (drafts.current.inEditor ? ofFile : notInForm).map((m) =>
      h("li", {}, m.line > 0 && button(`Line ${m.line}`, () => goToLine(m.line)), " ", m.path && `${m.path}: `, m.text)));
  }

  return { top, content: [names.element, tabs, short.element, long, list], showDraft, settle, mark };
}
