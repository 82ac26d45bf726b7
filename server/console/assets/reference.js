// The API's reference, from the server's own OpenAPI document.
import { get } from "./api.js";
import { h } from "./dom.js";
import { heading, muted, section, table } from "./widgets.js";

/**
 * @typedef {{$ref?: string, description?: string}} Part
 * @typedef {Part & {type?: string, enum?: string[], items?: Schema, allOf?: Schema[], properties?: Record<string, Schema>, required?: string[]}} Schema
 * @typedef {Part & {name?: string, in?: string, schema?: Schema}} Parameter
 * @typedef {Part & {content?: Record<string, {schema?: Schema}>}} Body
 * @typedef {Part & {summary: string, tags?: string[], parameters?: Parameter[], requestBody?: Body, responses: Record<string, Body>}} Operation
 * @typedef {Record<string, Operation> & {parameters?: Parameter[]}} PathItem
 * @typedef {{info: Part, tags: (Part & {name: string})[], paths: Record<string, PathItem>, components: Record<string, Record<string, Part>>}} Description
 */

/** Renders code spans, the only Markdown that the document uses. */
const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/**
 * A folded section that builds its content when it is first opened, because schemas can be recursive.
 * @param {Content} summary @param {() => Content} content
 */
function folded(summary, content) {
  const details = h("details", {}, h("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(h("div", { class: "unfolded" }, content())), { once: true });
  return details;
}

/** @param {Visit} visit */
export async function show({ root, signal }) {
  /** @type {Description} */
  const api = await get("/openapi.json", signal);

  /** @template {Part} T @param {T} part @returns {T} */
  function resolved(part) {
    const [, , kind, name] = part.$ref?.split("/") ?? [];
    return name ? /** @type {T} */ (api.components[kind][name]) : part;
  }

  /** @param {Schema} given @returns {Content} */
  function typeOf(given = {}, prefix = "") {
    const { type = "string or number", items, allOf, properties, required, enum: values } = resolved(given);
    if (allOf || items) return typeOf(allOf?.[0] ?? items, items ? `${prefix}list of ` : prefix);
    if (!properties) return muted(prefix, values?.join(" | ") ?? type);
    return folded(prefix + (given.$ref?.split("/").at(-1) ?? type), () => Object.entries(properties).map(([name, schema]) =>
      h("div", { class: "property" }, h("code", {}, name), required?.includes(name) && muted(" required"), " ", prose(schema.description ?? resolved(schema).description), " ", typeOf(schema))));
  }

  /** @param {string} title @param {Body} body */
  const bodyOf = (title, body) => [h("p", {}, h("b", {}, title), " ", prose(resolved(body).description)), Object.values(resolved(body).content ?? {}).map(({ schema }) => typeOf(schema))];

  /** @param {string} path @param {string} method @param {Operation} operation */
  const entry = (path, method, operation) => folded([h("code", {}, h("b", {}, method.toUpperCase()), " ", path), " ", muted(prose(operation.summary))], () => {
    const parameters = [...(api.paths[path].parameters ?? []), ...(operation.parameters ?? [])].map(resolved);
    return [
      operation.description && h("p", {}, prose(operation.description)),
      parameters.length > 0 && table(parameters, { Parameter: (p) => h("code", {}, p.name), In: (p) => p.in, Type: (p) => typeOf(p.schema), Meaning: (p) => prose(p.description) }),
      operation.requestBody && bodyOf("Body", operation.requestBody),
      Object.entries(operation.responses).map(([status, body]) => bodyOf(status === "default" ? "Error" : `Answer ${status}`, body)),
    ];
  });

  root.append(heading("API", null, h("a", { class: "button", href: "/openapi.json", download: true }, "Download openapi.json")), h("p", {}, prose(api.info.description)),
    ...api.tags.map((tag) => section(prose(tag.description?.replace(/\.$/, "")), Object.entries(api.paths).map(([path, item]) =>
      Object.entries(/** @type {Record<string, Operation>} */ (item)).map(([method, operation]) => operation.tags?.includes(tag.name) && entry(path, method, operation))))));
}
