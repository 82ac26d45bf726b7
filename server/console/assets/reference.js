// The API's reference, from the server's own OpenAPI document.
import { get, may, pathOf, queryOf, session } from "./api.js";
import { hereDocument, tokenOption } from "./commands.js";
import { h } from "./dom.js";
import { shellWord } from "./format.js";
import { copyable, heading, muted, section, table } from "./widgets.js";

/**
 * @typedef {{$ref?: string, description?: string}} Part
 * @typedef {Part & {type?: string, enum?: string[], items?: Schema, allOf?: Schema[], properties?: Record<string, Schema>, required?: string[]}} Schema
 * @typedef {Part & {name?: string, in?: string, example?: string | number, schema?: Schema}} Parameter
 * @typedef {Part & {content?: Record<string, {schema?: Schema, example?: object}>}} Body
 * @typedef {Part & {operationId: string, summary: string, tags: string[], security?: unknown[]}} Heading
 * @typedef {Heading & {parameters?: Parameter[], requestBody?: Body, responses: Record<string, Body>}} Operation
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

/** Only agents and browsers call the routes with these tags, so they get no command. */
const internalTags = ["agents", "console"];

/** A path's parameter has no example if only the user knows its value. A shell variable stands for it. @param {Parameter} parameter */
const variableOf = ({ name = "" }) => `${name.toUpperCase()}_ID`;

/** The examples are written for the project "default", which a token of another project may not use. @param {string} text */
const inOwnProject = (text) => text.replaceAll("projects/default", pathOf("projects", session.caller?.project || "default"));

/** @param {string} path @param {string} method @param {Operation} operation @param {Parameter[]} parameters */
function commandOf(path, method, { security, requestBody, responses }, parameters) {
  const filled = path.replace(/\{(\w+)}/g, (_, name) => {
    const example = parameters.find((p) => p.in === "path" && p.name === name)?.example;
    return example === undefined ? `\${${variableOf({ name })}:?}` : pathOf(String(example));
  });
  const query = parameters.filter((p) => p.in === "query" && p.example !== undefined).map((p) => [p.name, String(p.example)]);
  const isGet = method === "get";
  const url = location.origin + inOwnProject(filled) + (!isGet && query.length > 0 ? `?${queryOf(Object.fromEntries(query))}` : "");
  const body = requestBody?.content?.["application/json"]?.example;
  const answers = responses[200]?.content ?? {};
  return [
    ["curl", !isGet && `-X ${method.toUpperCase()}`, security?.length !== 0 && tokenOption].filter(Boolean).join(" "),
    `"${url}"`,
    ...(isGet ? query.map(([name, value]) => `-G --data-urlencode ${shellWord(`${name}=${value}`)}`) : []),
    "application/zip" in answers && `--output ${path.split("/").at(-1)}.zip`,
    "text/event-stream" in answers && "--no-buffer",
    body && `--data-binary @- ${hereDocument(inOwnProject(JSON.stringify(body, null, 2)))}`,
  ].filter(Boolean).join(" \\\n  ");
}

/** @param {string} path @param {string} method @param {Operation} operation @param {Parameter[]} parameters */
const exampleOf = (path, method, operation, parameters) => [
  parameters.filter((p) => p.in === "path" && p.example === undefined).map((p) => h("p", {}, "First set ", h("code", {}, variableOf(p)), ": ", prose(p.description))),
  copyable(commandOf(path, method, operation, parameters)),
  !may(operation.operationId) && h("p", { class: "muted" }, "This needs a token with more rights than yours."),
];

const aboutTokens = "A request needs a token in the header `Authorization: Bearer TOKEN`, unless its command below has none. " +
  "The commands take it from `candor token`, which prints `CANDOR_TOKEN`, or else the admin token of the server on the same machine. " +
  "They are about the job `hello`, which the entry that submits a job makes.";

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
    const isInternal = operation.tags.some((tag) => internalTags.includes(tag));
    const isWebSocket = "101" in operation.responses;
    return [
      operation.description && h("p", {}, prose(operation.description)),
      !isInternal && !isWebSocket && exampleOf(path, method, operation, parameters),
      parameters.length > 0 && table(parameters, { Parameter: (p) => h("code", {}, p.name), In: (p) => p.in, Type: (p) => typeOf(p.schema), Meaning: (p) => prose(p.description) }),
      operation.requestBody && bodyOf("Body", operation.requestBody),
      Object.entries(operation.responses).map(([status, body]) => bodyOf(status === "default" ? "Error" : `Answer ${status}`, body)),
    ];
  });

  root.append(heading("API", null, h("a", { class: "button", href: "/openapi.json", download: true }, "Download openapi.json")),
    h("p", {}, prose(api.info.description)), h("p", {}, prose(aboutTokens)),
    ...api.tags.map((tag) => section(prose(tag.description?.replace(/\.$/, "")), Object.entries(api.paths).map(([path, item]) =>
      Object.entries(/** @type {Record<string, Operation>} */ (item)).map(([method, operation]) => operation.tags?.includes(tag.name) && entry(path, method, operation))))));
}
