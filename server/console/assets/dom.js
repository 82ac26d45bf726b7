// Builds and updates elements. Nothing here parses markup, so text stays text.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

const liveProperties = ["onclick", "onchange", "checked"];

/** @param {Content} content @returns {Node[]} */
function nodes(content) {
  if (Array.isArray(content)) return content.flatMap(nodes);
  if (content instanceof Node) return [content];
  return content || content === 0 ? [new Text(String(content))] : [];
}

/** @template {HTMLElement | SVGElement} E @param {E} element @param {Attributes} attributes @param {Content} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function" || name === "checked") Reflect.set(element, name, value);
    else if (name === "style") element.style.cssText = String(value); // The content security policy forbids the style attribute.
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(content));
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Content[]} content */
export const h = (tag, attributes = {}, ...content) => fill(document.createElement(tag), attributes, content);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Content[]} content */
export const svg = (tag, attributes, ...content) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/**
 * Makes an element hold new content by changing only what differs, which keeps the focus, the
 * selection and what is unfolded. An element with a data-key is matched by that.
 * @param {Element} parent @param {Content[]} content
 */
export function patch(parent, ...content) {
  const wanted = nodes(content);
  const keys = new Set(wanted.map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const keyed = new Map();
  for (const child of [...parent.childNodes]) {
    const key = keyOf(child);
    if (key !== null && keys.has(key)) keyed.set(key, child);
    else if (key !== null) child.remove();
  }
  wanted.forEach((fresh, position) => {
    const here = parent.childNodes[position] ?? null;
    const key = keyOf(fresh);
    const unkeyedHere = here && keyOf(here) === null ? here : undefined;
    const old = key !== null ? keyed.get(key) : unkeyedHere;
    const kept = old?.nodeName === fresh.nodeName ? update(old, fresh) : fresh;
    if (kept !== here) parent.insertBefore(kept, here);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Node} old @param {Node} fresh */
function update(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of liveProperties) if (name in old) Reflect.set(old, name, Reflect.get(fresh, name));
  patch(old, [...fresh.childNodes]);
  return old;
}
