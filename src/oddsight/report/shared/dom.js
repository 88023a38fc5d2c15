// Describing elements, and changing the page to match. Text only ever enters the page as text.
export const $ = (selector) => document.querySelector(selector);
export const words = (name) => name.replaceAll("-", " ");
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

const SVG_TAGS = new Set(["svg", "path", "rect", "circle", "polygon", "polyline", "text"]);
const describedAs = new WeakMap();

// A description of an element. Among its siblings, a `key` tells which element it goes on as.
export const h = (tag, attributes = {}, ...children) => ({ tag, attributes, children });

// A real element, for a part that is not patched.
export function html(...description) {
  const element = updated(undefined, h(...description));
  describedAs.delete(element);
  return element;
}

// Change only what differs, so that focus, typing, selection, scrolling and playing all go on.
export function patch(parent, ...children) {
  const wanted = children.flat(Infinity).filter((child) => child != null && child !== false);
  const spare = Map.groupBy([...parent.childNodes].filter((node) => describedAs.has(node)), (node) => identity(describedAs.get(node)));
  const nodes = wanted.map((child) => (child instanceof Node ? child : updated(spare.get(identity(child))?.shift(), child)));
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const identity = (child) => (child.tag ? `${child.tag} ${child.attributes.key ?? child.attributes.id ?? ""}` : "text");

function updated(node, description) {
  const { tag, attributes, children } = description;
  if (!tag) {
    node ??= document.createTextNode("");
    if (node.data !== String(description)) node.data = description;
  } else {
    node ??= SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    const before = describedAs.get(node)?.attributes ?? {};
    for (const name in { ...before, ...attributes }) if (attributes[name] !== before[name]) setAttribute(node, name, attributes[name]);
    patch(node, children);
    const isTyping = node === document.activeElement && tag === "input";
    if ("value" in attributes && !isTyping && node.value !== String(attributes.value ?? "")) node.value = attributes.value ?? "";
  }
  describedAs.set(node, description);
  return node;
}

function setAttribute(node, name, value) {
  if (name === "key" || (name === "value" && node.matches("input, select"))) return;
  // A handler that happened to return false would cancel its event.
  if (name.startsWith("on")) node[name] = value ? (event) => void value(event) : null;
  else if (name === "checked" || name === "muted") node[name] = value;
  else if (name === "style") node.style.cssText = value ?? "";  // The app's content policy refuses the attribute.
  else if (value === false || value == null) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? "" : value);
}

// `options` are pairs of a value and its text.
export const select = (label, value, options, onchange) =>
  h("select", { key: label, "aria-label": label, autocomplete: "off", value, onchange: ({ target }) => onchange(target.value, target) },
    options.map(([one, text]) => h("option", { key: one, value: one }, text)));
