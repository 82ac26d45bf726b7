// The list of jobs. Its filters, order and page live in the URL.
import { cancelJobs, deleteJobs, isActive } from "./actions.js";
import { get, isTransient, may, messageOf, pathOf, queryOf } from "./api.js";
import { h, patch } from "./dom.js";
import { instant, phrase, plural, span } from "./format.js";
import { live, refresh } from "./live.js";
import { badge, button, empty, field, form, heading, jobHref, jobLink, muted, select, table, taskBar, when } from "./widgets.js";

const pageSize = "50";
const states = { "": "Any", ...Object.fromEntries(["QUEUED", "SCHEDULED", "RUNNING", "SUCCEEDED", "FAILED", "CANCELLED"].map((s) => [s, phrase(s)])) };
const orders = { "": "Newest first", create_time: "Oldest first", name: "Name, A to Z", "name desc": "Name, Z to A" };

/** @param {URLSearchParams} query */
function listPath(query) {
  const { search, state, queue, owner, label, project, order, page } = Object.fromEntries(query);
  const quoted = JSON.stringify;
  const [, key, value] = /^([^=]*)(?:=(.*))?$/.exec(label ?? "") ?? [];
  const filter = [
    search && `name:${quoted(search.toLowerCase())}`, state && `state=${quoted(state)}`, queue && `queue=${quoted(queue)}`, owner && `owner=${quoted(owner)}`,
    key && (value === undefined ? `labels.${key}:*` : `labels.${key}=${quoted(value)}`),
  ].filter(Boolean).join(" AND ");
  return `/candor/v1/projects/${pathOf(project || "-")}/locations/-/jobs?${queryOf({ filter, orderBy: order, pageSize, pageToken: page })}`;
}

/** @param {URLSearchParams} query @param {(values: Record<string, string>) => void} apply */
function filterForm(query, apply) {
  /** @param {string} name @param {string} [placeholder] */
  const text = (name, placeholder) => h("input", { name, placeholder, type: "search", maxlength: 128, value: query.get(name) ?? "", autocapitalize: "off" });
  const filters = form("filters", apply,
    field("Search", text("search", "Part of a name")), field("State", select("state", states, query.get("state"))), field("Project", text("project")),
    field("Queue", text("queue")), field("Owner", text("owner")), field("Label", text("label", "key=value")), field("Sort", select("order", orders, query.get("order"))));
  let typing = 0;
  filters.oninput = () => {
    clearTimeout(typing);
    typing = window.setTimeout(() => filters.isConnected && filters.requestSubmit(), 250);
  };
  return filters;
}

/** @param {Visit} visit */
export function show(visit) {
  let { query } = visit;
  /** @type {API["JobSummaryPage"]} */
  let page = { jobs: [] };
  /** @type {Set<string>} */
  const chosen = new Set();
  const top = h("div");
  const list = h("div");

  /** @param {API["JobSummary"][]} jobs @param {string} label */
  function checkbox(jobs, label) {
    const checked = jobs.every((job) => chosen.has(job.name));
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange() {
      for (const job of jobs) chosen[checked ? "delete" : "add"](job.name);
      draw();
    } });
  }

  function drawTop() {
    const jobs = page.jobs.filter((job) => chosen.has(job.name));
    const active = jobs.filter((job) => isActive(job.state));
    /** @param {typeof cancelJobs} change @param {API["JobSummary"][]} some */
    const run = (change, some) => async () => {
      const changed = await change(some.map((job) => job.name));
      if (changed) chosen.clear();
    };
    patch(top, heading("Jobs", null, jobs.length
      ? [active.length > 0 && button(`Cancel ${plural(active.length, "job")}`, run(cancelJobs, active)), button(`Delete ${plural(jobs.length, "job")}`, run(deleteJobs, jobs), "danger")]
      : may("createJob") && h("a", { class: "button primary", href: "#/new" }, "New job")));
  }

  function draw() {
    drawTop();
    /** @param {string | undefined} token @param {string} text */
    const pageLink = (token, text) => h("a", { class: "button", href: `#/jobs?${queryOf({ ...Object.fromEntries(query), page: token })}` }, text);
    patch(list,
      page.jobs.length === 0 ? nothing(query) : table(page.jobs, {
        ...(may("deleteJob") && { Select: (job) => checkbox([job], `Select job ${job.number}`) }),
        Job: (job) => [jobLink(job.name), " ", muted(`#${job.number}`)],
        State: (job) => badge(job.state),
        Why: (job) => job.reason && h("a", { class: "reason", href: jobHref(job.name), title: job.reason }, phrase(job.reason)),
        Tasks: (job) => taskBar(job.tasks),
        Project: (job) => job.name.split("/")[1],
        Queue: (job) => job.queue,
        Owner: (job) => job.owner,
        Created: (job) => when(job.createTime),
        Ran: (job) => job.startTime && span(instant(job.endTime) - instant(job.startTime)),
      }, { key: (job) => job.number, heads: { Select: checkbox(page.jobs, "Select all on this page") }, kind: "jobs" }),
      h("div", { class: "actions pager" }, query.has("page") && pageLink(undefined, "First page"), page.nextPageToken && pageLink(page.nextPageToken, "Next page")));
  }

  drawTop();
  visit.root.append(top, filterForm(query, (values) => {
    query = new URLSearchParams(queryOf(values));
    history.replaceState(null, "", `#/jobs?${query}`);
    refresh();
  }), list);
  live(visit, async () => {
    try {
      page = await get(listPath(query), visit.signal);
      draw();
    } catch (error) { // A bad filter replaces only the list, so that the user can still correct it.
      if (isTransient(error) || visit.signal.aborted) throw error;
      patch(list, h("p", { class: "empty mistake", role: "alert" }, messageOf(error)));
    }
  });
}

/** @param {URLSearchParams} query */
function nothing(query) {
  if (query.size > 0) return empty("No job matches. ", h("a", { href: "#/jobs" }, "Clear the filters"));
  return empty("There are no jobs yet. ", may("createJob") && [h("a", { href: "#/new" }, "Submit one"), ", or run ", h("code", {}, "candor submit FILE"), "."]);
}
