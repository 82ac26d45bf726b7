// The list of jobs. Its filters, order and page live in the URL.
import { isActive } from "./actions.js";
import { isTransient, may, messageOf, queryOf } from "./api.js";
import { cancelJobs, deleteJobs } from "./bulk.js";
import { h, patch } from "./dom.js";
import { jobFilters } from "./filters.js";
import { instant, phrase, plural, span } from "./format.js";
import { live, refresh } from "./live.js";
import { badge, button, empty, heading, isCancelled, jobHref, jobLink, muted, table, taskBar, when } from "./widgets.js";

/** @param {API["JobSummary"]} job */
function reasonOf(job) {
  if (isCancelled(job) && job.cancelledBy) return `Cancelled by ${job.cancelledBy}`;
  return job.reason && h("a", { class: "reason", href: jobHref(job.name), title: job.reason }, phrase(job.reason));
}

/** @param {Visit} visit */
export function show(visit) {
  let { query } = visit;
  /** @type {API["JobSummaryPage"]} */
  let page = { jobs: [] };
  /** @type {Set<number>} */
  const chosen = new Set();
  const top = h("div");
  const list = h("div");
  const filters = jobFilters(query, (values) => {
    query = new URLSearchParams(queryOf(values));
    history.replaceState(null, "", `#/jobs?${query}`);
    refresh();
  }, visit.signal);

  /** @param {API["JobSummary"][]} jobs @param {string} label */
  function checkbox(jobs, label) {
    const checked = jobs.every((job) => chosen.has(job.number));
    return h("input", { type: "checkbox", "aria-label": label, checked, onchange() {
      for (const job of jobs) chosen[checked ? "delete" : "add"](job.number);
      draw();
    } });
  }

  function drawTop() {
    const jobs = page.jobs.filter((job) => chosen.has(job.number));
    const active = jobs.filter((job) => isActive(job.state));
    /** @param {typeof cancelJobs} change @param {API["JobSummary"][]} some */
    const run = (change, some) => async () => {
      const changed = await change(some);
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
      page.jobs.length === 0 ? nothing(query, filters.unknownIn(query)) : table(page.jobs, {
        ...(may("deleteJob") && { Select: (job) => checkbox([job], `Select job ${job.number}`) }),
        Job: (job) => [jobLink(job.name), " ", muted(`#${job.number}`)],
        State: (job) => badge(job.state),
        Why: reasonOf,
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
  visit.root.append(top, filters.element, list);
  live(visit, async () => {
    try {
      page = await filters.findJobs(query);
      draw();
    } catch (error) { // A bad filter replaces only the list, so that the user can still correct it.
      if (isTransient(error) || visit.signal.aborted) throw error;
      page = { jobs: [] };
      drawTop();
      patch(list, h("p", { class: "empty mistake", role: "alert" }, messageOf(error)));
    }
  });
}

/** @param {URLSearchParams} query @param {{name: string, text: string}[]} unknown */
function nothing(query, unknown) {
  const mistakes = unknown.map(({ name, text }) => `“${text}” is not among the known ${name}s. `);
  if (query.size > 0) return empty("No job matches. ", mistakes, h("a", { href: "#/jobs" }, "Clear the filters"));
  return empty("There are no jobs yet. ", may("createJob") && [h("a", { href: "#/new" }, "Submit one"), ", or run ", h("code", {}, "candor submit FILE"), "."]);
}
