// The boxes of a new job: its name, and the short form. The server reads the form from the job file, and writes it back.
import { h, patch } from "./dom.js";
import { field } from "./widgets.js";

/**
 * A box shows the mistakes that its pattern matches. Its rule, if it has one, replaces the server's words.
 * @typedef {{name: string, label: string, pattern: RegExp, placeholder?: string, rule?: string}} Box
 * @typedef {import("./mistakes.js").Mistake} Mistake
 */

/** @param {string} rest a pattern for the rest of a path */
const inTaskSpec = (rest) => new RegExp(String.raw`^taskGroups\[0]\.taskSpec\.${rest}$`);

/** @type {Box[]} */
const fileBoxes = [
  { name: "script", label: "Script", pattern: inTaskSpec(String.raw`runnables(\[0](\.script.*|\.container\.commands.*)?)?`) },
  { name: "image", label: "Container image", pattern: inTaskSpec(String.raw`runnables\[0]\.container\.imageUri`), placeholder: "None" },
  { name: "tasks", label: "Tasks", pattern: /^taskGroups\[0]\.taskCount$/, placeholder: "1 by default" },
  {
    name: "cpus", label: "CPUs a task", pattern: inTaskSpec("computeResource.cpuMilli"), placeholder: "2 by default",
    rule: "must be a number from 0.001 to 1000000, in steps of 0.001",
  },
  { name: "memory", label: "Memory a task, MiB", pattern: inTaskSpec("computeResource.memoryMib"), placeholder: "2000 by default" },
  { name: "limit", label: "Time limit", pattern: inTaskSpec("maxRunDuration"), placeholder: "Such as 90m" },
  { name: "retries", label: "Retries", pattern: inTaskSpec("maxRetryCount"), placeholder: "0" },
  { name: "queue", label: "Queue", pattern: /^(candor\.|labels\.candor-)queue$/, placeholder: "The default" },
];

/** @param {Box} box @param {(name: string, text: string) => void} onType */
function boxOf(box, onType) {
  const attributes = { name: box.name, placeholder: box.placeholder, spellcheck: "false", autocapitalize: "off" };
  const input = box.name === "script" ? h("textarea", { ...attributes, rows: 5 }) : h("input", { ...attributes, maxlength: 2048 });
  input.oninput = () => onType(box.name, input.value);
  const mistake = h("small", { class: "mistake" });
  return { ...box, input, mistake, element: field(box.label, input, mistake) };
}

/**
 * Shows each mistake at its box, and returns those that have none.
 * @param {ReturnType<typeof boxOf>[]} boxes @param {Mistake[]} mistakes @param {(mistake: Mistake) => string} subjectOf
 */
function place(boxes, mistakes, subjectOf) {
  let unplaced = mistakes;
  for (const { pattern, rule, input, mistake } of boxes) {
    const own = unplaced.filter((m) => !input.disabled && pattern.test(subjectOf(m)));
    unplaced = unplaced.filter((m) => !own.includes(m));
    mistake.textContent = own.map((m) => rule ?? m.text).join(" ");
    input.ariaInvalid = String(own.length > 0);
  }
  return unplaced;
}

/** @param {{project: string, location: string}} defaults @param {(name: string, text: string) => void} onType */
export function nameForm(defaults, onType) {
  const boxes = [
    { name: "id", label: "Name", pattern: /^jobId |already exists/, placeholder: "Made up for you" },
    { name: "project", label: "Project", pattern: /\bthe project\b/, placeholder: defaults.project },
    { name: "location", label: "Location", pattern: /^the location /, placeholder: defaults.location },
  ].map((box) => boxOf(box, onType));
  return {
    element: h("div", { class: "fields" }, boxes.map((box) => box.element)),

    /** @param {Record<string, string>} values */
    show(values) {
      for (const { name, input } of boxes) input.value = values[name];
    },

    /** @param {Mistake[]} mistakes */
    mark: (mistakes) => place(boxes, mistakes, (m) => (m.path || m.line ? "" : m.text)),
  };
}

/** @param {(name: string, text: string) => void} onType */
export function shortForm(onType) {
  const boxes = fileBoxes.map((box) => boxOf(box, onType));
  const above = h("p", { class: "muted" });
  const below = h("p", { class: "muted" });
  return {
    element: h("div", {}, above, h("div", { class: "fields" }, boxes.map((box) => box.element)), below),

    /** @param {Pick<API["JobForm"], "values" | "locked" | "others">} form @param {Record<string, string>} typed */
    show({ values, locked, others }, typed) {
      const reasons = [...new Set(Object.values(locked))];
      patch(above, reasons.length > 0 && `${reasons.join(" ")} Use the tab JSON or YAML for that.`);
      patch(below, others.length > 0 && `The file also has ${others.join(", ")}, which the form keeps.`);
      for (const { name, placeholder = "", input } of boxes) {
        const text = typed[name] ?? values[name] ?? "";
        if (input.value !== text) input.value = text;
        input.disabled = name in locked;
        input.placeholder = input.disabled ? "See the file" : placeholder;
      }
    },

    /** @param {Mistake[]} mistakes */
    mark: (mistakes) => place(boxes, mistakes, (m) => m.path),
  };
}
