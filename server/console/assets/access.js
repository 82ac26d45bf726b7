// Tokens and the audit log.
import { call, get, may, queryOf, session } from "./api.js";
import { ask, report } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { moment } from "./format.js";
import { live } from "./live.js";
import { button, copyable, empty, field, form, heading, section, select, table, when } from "./widgets.js";

const roles = { viewer: "Viewer", submitter: "Submitter", admin: "Admin", agent: "Agent" };
const lifetimes = { "86400s": "In a day", "2592000s": "In 30 days", "7776000s": "In 90 days", "": "Never" };

function tokenForm() {
  const made = h("div", { role: "status" });
  /** @param {Record<string, string>} values */
  async function create(values) {
    /** @type {API["Token"]} */
    const { token } = await call("POST", "/candor/v1/tokens", Object.fromEntries(Object.entries(values).filter(([, value]) => value)));
    patch(made, h("p", {}, `Copy the token of ${values.user} now: it is not shown again.`), copyable(token));
  }
  return section("New token", form("filters", (values) => report(create(values), "The token is made."),
    field("User", h("input", { name: "user", required: true, maxlength: 128 })), field("Role", select("role", roles)),
    field("Project", h("input", { name: "project", maxlength: 63, placeholder: session.caller?.project || "All" })),
    may("readAudit") && field("Unix user", h("input", { name: "unixUser", maxlength: 64, placeholder: "The project's" })),
    field("Expires", select("lifetime", lifetimes, "7776000s")), h("button", { class: "primary" }, "Make token")), made);
}

/** @param {API["TokenInfo"]["role"]} role */
const effectOfRevoking = (role) => (role === "agent"
  ? ["No more nodes can join with it. Nodes that have joined stay, because each has a credential of its own. To take one out, drain it and run ", h("code", {}, "candor node remove NAME"), "."]
  : "Whatever uses it is refused from now on, and its browsers are signed out.");

/** @param {API["TokenInfo"]} token */
async function revoke({ id, user, role }) {
  const confirmed = await ask(`Revoke token ${id}, of ${user}?`, "Yes, revoke", h("p", {}, effectOfRevoking(role)));
  if (confirmed) await report(call("DELETE", `/candor/v1/tokens/${id}`), `Token ${id} is revoked.`);
}

/** @param {API["TokenInfo"][]} tokens */
const tokenTable = (tokens) => table(tokens, {
  User: (t) => t.user, Id: (t) => t.id, Role: (t) => t.role, Project: (t) => t.project || "All", "Unix user": (t) => t.unixUser, Made: (t) => when(t.createTime),
  Expires: (t) => (t.expireTime ? new Date(t.expireTime).toLocaleDateString(undefined, { dateStyle: "medium" }) : "Never"), Action: (t) => button("Revoke", () => revoke(t), "danger"),
}, { key: (t) => t.id });

/** @param {API["AuditPage"]} page */
const auditLog = ({ entries, nextPageToken }) => [
  entries.length === 0 ? empty("No admin has changed anything yet, and no job was cancelled or deleted.")
    : table(entries, { Time: (e) => h("time", {}, moment(e.time)), User: (e) => e.user, Action: (e) => e.action, Target: (e) => e.target, Detail: (e) => e.detail }, { key: (e) => e.number }),
  nextPageToken && h("div", { class: "actions pager" }, h("a", { class: "button", href: `#/access?${queryOf({ page: nextPageToken })}` }, "Older entries")),
];

/** @param {Visit} visit */
export function show(visit) {
  const { root, query, signal } = visit;
  if (!may("listTokens")) return root.append(heading("Access"), empty("Only an admin manages tokens. Ask one for what you need."));
  const lists = h("div");
  root.append(heading("Access"), tokenForm(), lists);
  live(visit, async () => {
    /** @type {[API["TokenList"], API["AuditPage"] | false]} */
    const [{ tokens }, audit] = await Promise.all([
      get("/candor/v1/tokens", signal), may("readAudit") && get(`/candor/v1/audit?${queryOf({ pageSize: "50", pageToken: query.get("page") })}`, signal),
    ]);
    patch(lists, section("Tokens", tokens.length ? tokenTable(tokens) : empty("There are no tokens but the first admin's. Make one above.")), audit && section("Audit log", auditLog(audit)));
  }, 10_000);
}
