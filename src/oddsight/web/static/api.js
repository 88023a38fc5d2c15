// Calling the API, and telling the user how it went.
import { $, h, patch } from "./dom.js";

const POLL_MS = 300;
export const session = { csrf: "", role: "viewer" };
export const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0));

export async function fetched(path, options) {
  const response = await fetch(path, options);
  if (response.status === 401 && session.csrf && path !== "api/password") location.reload();
  if (response.ok) return response;
  const { detail, ...more } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail ?? response.statusText), more, { status: response.status });
}

export async function request(method, path, body) {
  const send = () => fetched(path, { method, headers: { "Content-Type": "application/json", "X-CSRF-Token": session.csrf }, body: body && JSON.stringify(body) });
  const response = await send().catch(async (error) => {
    if (error.status !== 403 || method === "GET") throw error;
    const me = await request("GET", "api/me");  // A login in another tab may have replaced the cookie.
    if (me.name !== session.name) location.reload();
    if (me.name !== session.name || me.csrf === session.csrf) throw error;
    session.csrf = me.csrf;
    return send();
  });
  return response.status === 204 ? null : response.json();
}

// Ask about a job until its answer has that key. `onprogress` gets the share that is done.
export async function finished(path, key, onprogress) {
  for (;;) {
    const answer = await request("GET", path);
    if (answer[key]) return answer[key];
    onprogress(answer.done_share);
    await new Promise((done) => setTimeout(done, POLL_MS));
  }
}

export const save = (href, download = "") => Object.assign(document.createElement("a"), { href, download }).click();

// For a file that takes a moment to make, and may come with a note.
export async function download(path, name, waiting) {
  toast(waiting, { lasting: true });
  const response = await fetched(path), address = URL.createObjectURL(await response.blob());
  save(address, name);
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
  toast(`Saved as ${name}. ${response.headers.get("oddsight-note") ?? ""}`);
}

// After the first click of two, another row's button may have moved under the pointer.
addEventListener("click", (click) => {
  if (click.detail < 2 || !click.target.closest("button") || click.target.closest(".view-buttons, .controls")) return;
  click.stopPropagation();
  click.preventDefault();
}, { capture: true });

let fading;
export function toast(text, { lasting } = {}) {
  Object.assign($("#toast"), { textContent: text, hidden: false });
  clearTimeout(fading);
  if (!lasting) fading = setTimeout(() => ($("#toast").hidden = true), 6000);
}
export const telling = (action) => async (...values) => {
  try {
    return await action(...values);
  } catch (error) {
    toast(error.message);
  }
};

export const BLANK = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg'/%3E";
export const typed = (form) => Object.fromEntries(new FormData(form));
export const fillTable = (selector, rows, empty) =>
  patch($(selector), (rows.length ? rows : [[empty]]).map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))));
