// Numbers, times and codes in words.

const numbers = new Intl.NumberFormat("en", { maximumFractionDigits: 3 }); // CPUs are set in thousandths.
const exactNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 9, useGrouping: false });
const moments = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

/** @param {number} value */
export const number = (value) => numbers.format(value);

/** @param {number} value */
const exact = (value) => exactNumbers.format(value);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} time */
export const moment = (time) => moments.format(new Date(time));

/** Returns a time in milliseconds since 1970. An absent time means now. @param {string} [time] */
export const instant = (time) => (time ? Date.parse(time) : Date.now());

/** The milliseconds of a duration such as "2.5s"; 0 for none. @param {string} [duration] */
export const millis = (duration) => Number(`${(duration ?? "0").replace("s", "")}e3`);

/** Writes a measured time in at most two units, rounded down as in the terminal. @param {number} ms */
export function span(ms) {
  if (ms < 1000) return `${Math.floor(Math.max(ms, 0))}ms`;
  const s = Math.floor(ms / 1000);
  if (s < 60) return `${Math.floor(ms / 100) / 10}s`;
  const [large, small, units] = s < 3600 ? [60, 1, "ms"] : s < 2 * 86400 ? [3600, 60, "hm"] : [86400, 3600, "dh"];
  const rest = Math.floor((s % large) / small);
  return Math.floor(s / large) + units[0] + (rest ? ` ${rest}${units[1]}` : "");
}

/** Writes a limit or a setting in full, so that "89940s" becomes "24h59m". @param {string} duration */
export function exactSpan(duration) {
  const [whole, fraction = ""] = duration.replace("s", "").split(".");
  const s = Number(whole);
  if (s === 0) return `${Number(`0.${fraction}e3`)}ms`;
  const parts = { h: Math.floor(s / 3600), m: Math.floor((s % 3600) / 60), s: Number(`${s % 60}.${fraction}`) };
  return Object.entries(parts).map(([unit, count]) => (count ? exact(count) + unit : "")).join("");
}

/** @param {string} time */
export function ago(time) {
  const seconds = Math.floor((Date.now() - instant(time)) / 1000);
  return seconds < 10 ? "just now" : `${span(seconds * 1000).split(" ")[0]} ago`;
}

/** Writes a measured size with one decimal, as in the terminal. @param {number} mib */
export function size(mib) {
  const scaled = (/** @type {number} */ per) => number(Math.round((10 * mib) / per) / 10);
  if (mib >= 1 << 20) return `${scaled(1 << 20)} TiB`;
  if (mib >= 1024) return `${scaled(1024)} GiB`;
  if (mib >= 1 || !mib) return `${scaled(1)} MiB`;
  return `${scaled(1 / 1024)} KiB`;
}

/** Writes a limit or a setting in the largest unit that needs no rounding. @param {number} mib */
export function exactSize(mib) {
  if (mib >= 1 << 20 && mib % (1 << 19) === 0) return size(mib);
  return mib >= 1024 && mib % 512 === 0 ? `${exact(mib / 1024)} GiB` : `${exact(mib)} MiB`;
}

/** @param {number} milli */
export const cpus = (milli) => `${exact(milli / 1000)} ${milli === 1000 ? "CPU" : "CPUs"}`;

/** @param {API["Resources"]} r */
export const devices = (r) => Object.entries(r.devices ?? {}).map(([name, count]) => `${count} × ${name}`);

/** @param {API["Resources"]} r */
export const resources = (r) => [cpus(r.cpuMilli), exactSize(r.memoryMib), ...devices(r)].join(", ");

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
