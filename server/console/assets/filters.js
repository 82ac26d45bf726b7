// The filters of the list of jobs: their form, and the request that they stand for.
import { get, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { phrase } from "./format.js";
import { field, form, select } from "./widgets.js";

const pageSize = "50";
const states = { "": "Any", ...Object.fromEntries(["QUEUED", "SCHEDULED", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"].map((s) => [s, phrase(s)])) };
const orders = { "": "Newest first", create_time: "Oldest first", name: "Name, A to Z", "name desc": "Name, Z to A" };

/** These filters offer the values that jobs have. */
const offered = /** @type {const} */ (["project", "queue", "owner"]);
const valuesMaxAge = 30_000;

/** Writes text as one word of a filter. @param {string} text */
const quoted = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;

/** Matches part of an id, or a whole number. After "#", as the list writes it, a number matches no id. @param {string} text */
function searchFor(text) {
  const [, hash, number] = /^(#?)(\d{1,18})$/.exec(text) ?? [];
  if (hash) return `number=${number}`;
  // A lone "*" stands for every value, even in quotes. No id holds one.
  const byId = text === "*" ? 'id="*"' : `id:${quoted(text.toLowerCase())}`;
  return number ? `(${byId} OR number=${number})` : byId;
}

/** @param {string} text KEY or KEY=VALUE */
function labelled(text) {
  const [key, ...value] = text.toLowerCase().split("=");
  return value.length > 0 ? `labels.${quoted(key)}=${quoted(value.join("="))}` : `labels.${quoted(key)}:*`;
}

/** Returns the known values that a text means: itself, or else those that differ from it only in letter case. @param {string} text @param {string[]} known */
const meantBy = (text, known) => (known.includes(text) ? [text] : known.filter((value) => value.toLowerCase() === text.toLowerCase()));

/** @param {URLSearchParams} first @param {(values: Record<string, string>) => void} apply @param {AbortSignal} signal */
export function jobFilters(first, apply, signal) {
  /** @type {API["FilterValues"]} */
  let known = { projects: [], queues: [], owners: [] };
  let knownAt = 0;
  const lists = { project: h("datalist", { id: "projects" }), queue: h("datalist", { id: "queues" }), owner: h("datalist", { id: "owners" }) };

  /** @param {string} name @param {string} placeholder @param {string} [list] */
  const input = (name, placeholder, list) =>
    h("input", { name, placeholder, list, type: "search", maxlength: 256, value: first.get(name) ?? "", autocapitalize: "off", autocomplete: "off" });
  const element = form("filters", apply,
    field("Search", input("search", "Id or number")), field("State", select("state", states, first.get("state"))),
    offered.map((name) => field(phrase(name.toUpperCase()), input(name, "Any", lists[name].id), lists[name])),
    field("Label", input("label", "key=value")), field("Sort", select("order", orders, first.get("order"))));
  let typing = 0;
  element.oninput = () => {
    clearTimeout(typing);
    typing = window.setTimeout(() => element.isConnected && element.requestSubmit(), 250);
  };

  async function readValues() {
    known = await get("/candor/v1/filterValues", signal);
    knownAt = Date.now();
    for (const name of offered) patch(lists[name], known[`${name}s`].map((value) => h("option", { value })));
  }

  /** @param {URLSearchParams} query */
  const choicesIn = (query) =>
    offered.flatMap((name) => {
      const text = query.get(name);
      return text ? [{ name, text, meant: meantBy(text, known[`${name}s`]) }] : [];
    });

  /** Returns the choices that name no known value. @param {URLSearchParams} query */
  const unknownIn = (query) => choicesIn(query).filter(({ meant }) => meant.length === 0);

  /** @param {URLSearchParams} query */
  function listPath(query) {
    const { search, state, label, order, page } = Object.fromEntries(query);
    const choices = choicesIn(query).map(({ name, text, meant }) => {
      const values = meant.length > 0 ? meant : [text];
      return `(${values.map((value) => `${name}=${quoted(value)}`).join(" OR ")})`;
    });
    const filter = [search && searchFor(search), state && `state=${quoted(state)}`, ...choices, label && labelled(label)].filter(Boolean).join(" AND ");
    return `/candor/v1/projects/-/locations/-/jobs?${queryOf({ filter, orderBy: order, pageSize, pageToken: page })}`;
  }

  /** @param {URLSearchParams} query @returns {Promise<API["JobSummaryPage"]>} */
  async function findJobs(query) {
    if (unknownIn(query).length > 0) await readValues();
    const isStale = Date.now() - knownAt > valuesMaxAge;
    const [page] = await Promise.all([get(listPath(query), signal), isStale && readValues()]);
    return page;
  }

  return { element, findJobs, unknownIn };
}
