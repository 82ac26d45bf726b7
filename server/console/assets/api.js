// Calls the API with the session's cookie.

/** An error from the API. Its status is 0 if the server could not be reached. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Whether the same call may work later. @param {unknown} error */
export const isTransient = (error) => error instanceof Refusal && (error.status === 0 || error.status === 429 || error.status >= 500);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Emits "lost", "found" and "session-changed" events, which app.js shows. */
export const connection = new EventTarget();

const requestTimeout = 30_000;

/** @type {Map<string, Promise<unknown>>} */
const changesUnderWay = new Map();

/**
 * Makes a request. A change that is asked for again before its answer has come is made only once,
 * and both callers get that answer. A request with a signal only reads, so it is never shared.
 * @template T @param {string} method @param {string} path @param {string | object} [body] @param {AbortSignal} [signal] @returns {Promise<T>}
 */
export function call(method, path, body, signal) {
  const text = typeof body === "object" ? JSON.stringify(body) : body;
  if (signal) return send(method, path, text, signal);
  const key = JSON.stringify([method, path, text]);
  const answer = changesUnderWay.get(key) ?? send(method, path, text).finally(() => changesUnderWay.delete(key));
  changesUnderWay.set(key, answer);
  return /** @type {Promise<T>} */ (answer);
}

/** @template T @param {string} method @param {string} path @param {string} [body] @param {AbortSignal} [signal] @returns {Promise<T>} */
async function send(method, path, body, signal) {
  // All tabs share the cookie, so the server is told whom this tab shows. It refuses to act as anyone else.
  const needsSession = path !== sessionPath || method === "DELETE";
  const headers = needsSession && session.caller ? { "Candor-Shown-Caller": callerKey() } : undefined;
  let response, answer;
  try {
    const signals = [AbortSignal.timeout(requestTimeout), ...(signal ? [signal] : [])];
    response = await fetch(path, { method, body, headers, signal: AbortSignal.any(signals) });
    answer = await response.json();
  } catch {
    signal?.throwIfAborted();
    connection.dispatchEvent(new Event("lost"));
    throw new Refusal(0, "the server cannot be reached");
  }
  connection.dispatchEvent(new Event(response.status > 500 ? "lost" : "found"));
  if (response.status === 401 && needsSession) connection.dispatchEvent(new Event("session-changed"));
  if (!response.ok) throw new Refusal(response.status, answer.error?.message ?? response.statusText);
  return answer;
}

/** @template T @param {string} path @param {AbortSignal} signal @returns {Promise<T>} */
export const get = (path, signal) => call("GET", path, undefined, signal);

export const sessionPath = "/candor/v1/session";

/** @type {API["Session"]} */
export const session = { operations: [] };

/** @param {API["Session"]} current */
export const setSession = (current) => Object.assign(session, { caller: undefined }, current);

/** Names a session's user, role and project in one word. It is empty if nobody is signed in. */
export const callerKey = ({ caller } = session) => (caller ? pathOf(caller.user, caller.role, caller.project ?? "") : "");

/** Carries the news of a sign-in or a sign-out to the browser's other tabs. */
export const otherTabs = new BroadcastChannel("session");

/** Whether the server's rules let this user call an operation of openapi.yaml. @param {string} operation */
export const may = (operation) => session.operations.includes(operation);

/** Builds a query string, leaving out the empty values. @param {Record<string, string | null | undefined>} values */
export const queryOf = (values) => String(new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, value]] : []))));

/** A path from its parts, which may hold any text. @param {string[]} parts */
export const pathOf = (...parts) => parts.map(encodeURIComponent).join("/");

/** A job's full name, from its project, location and id. @param {string[]} parts */
export const jobName = ([project, location, id]) => pathOf("projects", project, "locations", location, "jobs", id);
