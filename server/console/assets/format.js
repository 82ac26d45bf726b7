// Numbers, times and codes in words.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const moments = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} time */
export const moment = (time) => moments.format(new Date(time));

/** Returns a time in milliseconds since 1970. An absent time means now. @param {string} [time] */
export const instant = (time) => (time ? Date.parse(time) : Date.now());

/** The milliseconds of a duration such as "2.5s"; 0 for none. @param {string} [duration] */
export const millis = (duration) => parseFloat(duration ?? "0") * 1000;

/** @param {number} ms */
export function span(ms) {
  const s = Math.floor(Math.max(ms, 0) / 1000);
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))}ms`;
  if (s < 60) return `${s < 10 ? Math.round(ms / 100) / 10 : s}s`;
  const [large, small, units] = s < 3600 ? [60, 1, "ms"] : s < 86400 ? [3600, 60, "hm"] : [86400, 3600, "dh"];
  const rest = Math.floor((s % large) / small);
  return Math.floor(s / large) + units[0] + (rest ? ` ${rest}${units[1]}` : "");
}

/** @param {string} time */
export function ago(time) {
  const ms = Date.now() - instant(time);
  return ms < 10_000 ? "just now" : `${span(ms).split(" ")[0]} ago`;
}

/** @param {number} mib */
export function size(mib) {
  const scaled = (/** @type {number} */ per) => number(Number((mib / per).toPrecision(3)));
  if (mib >= 1 << 20) return `${scaled(1 << 20)} TiB`;
  if (mib >= 1024) return `${scaled(1024)} GiB`;
  if (mib >= 1 || !mib) return `${scaled(1)} MiB`;
  return `${scaled(1 / 1024)} KiB`;
}

/** @param {API["Resources"]} r */
export const devices = (r) => Object.entries(r.devices ?? {}).map(([name, count]) => `${count} × ${name}`);

/** @param {API["Resources"]} r */
export const resources = (r) => [plural(r.cpuMilli / 1000, "CPU"), size(r.memoryMib), ...devices(r)].join(", ");

/** @type {Record<string, string>} */
const phrases = {
  INSUFFICIENT_RESOURCES: "Nodes are busy",
  NEVER_FITS: "Fits on no node",
  GANG_UNSCHEDULABLE: "No room for the whole gang",
  NODE_SELECTOR_MISMATCH: "No node matches",
  TOPOLOGY_UNSATISFIED: "No room within one domain",
  PRIORITY: "Behind other jobs",
  DEPENDENCY: "Waits for another job",
  DEPENDENCY_NEVER_SATISFIED: "Dependency cannot be met",
  BEGIN_TIME: "Before its begin time",
  PARALLELISM_LIMIT: "At its parallelism",
  QUEUE_LIMIT: "At the queue's limit",
  CLOUD_STOCKOUT: "Cloud is out of stock",
  EXIT_CODE: "Exited with an error",
  SIGNAL: "Killed by a signal",
  TASK_TIMEOUT: "Task time limit",
  RUNNABLE_TIMEOUT: "Runnable time limit",
  VM_REBOOTED: "VM rebooted",
  VM_SETUP_FAILED: "VM set-up failed",
  DELETION_IN_PROGRESS: "Deleting",
  CANCELLATION_IN_PROGRESS: "Cancelling",
};

/** A state, blocker or cause as a short phrase. @param {string} code */
export const phrase = (code) => phrases[code] ?? code.slice(0, 1) + code.slice(1).toLowerCase().replaceAll("_", " ");

/** Quotes text as one word of a shell command. @param {string} text */
export const shellWord = (text) => (/^[\w./:=@%+,-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
