// Building elements and calling the API. Text only ever enters the page as text.
export const $ = (selector) => document.querySelector(selector);
export const session = { csrf: "", role: "viewer", timezone: undefined };

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(2).filter((child) => child != null && child !== false));
  return element;
}
export const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

export async function request(method, path, body) {
  const send = () => fetch(path, { method, headers: { "Content-Type": "application/json", "X-CSRF-Token": session.csrf }, body: body && JSON.stringify(body) });
  let response = await send();
  if (response.status === 403 && method !== "GET") {  // A login in another tab has replaced the cookie.
    const me = await request("GET", "api/me");
    if (me.name !== session.name) location.reload();
    else if (me.csrf !== session.csrf) {
      session.csrf = me.csrf;
      response = await send();
    }
  }
  if (response.status === 401 && session.csrf && path !== "api/password") location.reload();
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(detail ?? response.statusText), { status: response.status });
  }
  return response.status === 204 ? null : response.json();
}

// After the first click of two, another row's button may have moved under the pointer.
addEventListener("click", (click) => {
  if (click.detail < 2 || !click.target.closest("button")) return;
  click.stopPropagation();
  click.preventDefault();
}, { capture: true });

let fading;
export function toast(text) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").hidden = true), 6000);
}
export const telling = (action) => (...values) => Promise.resolve(action(...values)).catch((error) => toast(error.message));

export const BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E";
export const words = (name) => name.replaceAll("-", " ");
export const when = (time, parts = { dateStyle: "medium", timeStyle: "medium" }) =>
  new Date(time).toLocaleString(undefined, { ...parts, timeZone: session.timezone });
export const typed = (form) => Object.fromEntries(new FormData(form));
export const fillTable = (selector, rows, empty) =>
  $(selector).replaceChildren(...(rows.length ? rows : [[empty]]).map((cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)))));
