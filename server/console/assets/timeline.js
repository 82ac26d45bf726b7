// Spans and limits on one axis of time.
import { h } from "./dom.js";
import { span } from "./format.js";

/**
 * @typedef {{at: number, text: string, fired: boolean}} Limit
 * @typedef {{label: Content, from: number, to: number, kind: string, note: Content, limit?: Limit}} Lane
 */

/** A limit beyond this multiple of the time spent is drawn at the edge, so that it does not squeeze the spans. */
const furthestLimit = 4;

/** @param {Lane[]} lanes */
export function timeline(lanes) {
  const start = Math.min(...lanes.map((lane) => lane.from));
  const busy = Math.max(1, ...lanes.map((lane) => lane.to - start));
  const length = Math.max(busy, ...lanes.map(({ limit }) => (limit ? limit.at - start : 0)).filter((at) => at <= furthestLimit * busy));
  /** @param {number} time */
  const place = (time) => Math.min(100, (100 * (time - start)) / length);
  /** @param {Limit} limit */
  const mark = ({ at, text, fired }) =>
    h("span", { class: `limit${fired ? " fired" : ""}${place(at) > 50 ? " late" : ""}`, style: `left:${place(at)}%` },
      h("span", {}, text, fired ? " fired" : at - start > length && " →"));
  return h("div", { class: "timeline" },
    lanes.map(({ label, from, to, kind, note, limit }) => h("div", { class: "lane" },
      h("span", {}, label),
      h("div", { class: limit ? "track limited" : "track" }, h("i", { class: kind, style: `left:${place(from)}%;width:${place(to) - place(from)}%` }), limit && mark(limit)),
      h("small", {}, note))),
    h("div", { class: "lane axis", "aria-hidden": "true" }, h("span"), h("div", {}, [0, 1, 2, 3, 4].map((n) => h("small", {}, n ? span((length * n) / 4) : "0")))));
}
