// The tracks that the user has confirmed as one person, and their export as one video.
import { finished, request, save, session } from "./api.js";
import { when } from "./clock.js";
import { h, sentence } from "./dom.js";

let legs = [], blursOthers = false, share = null, problem = null;

export const has = (result) => legs.some((one) => one.id === result.id);
export const begin = (result) => has(result) || (legs = [result]);

export function toggle(result) {
  legs = has(result) ? legs.filter((one) => one.id !== result.id) : [...legs, result].sort((one, other) => one.start_s - other.start_s);
}

async function exportIt(render) {
  [share, problem] = [0, null];
  render();
  try {
    const { id } = await request("POST", "api/journeys", { sightings: legs.map((one) => one.id), blur_others: blursOthers });
    await finished(`api/exports/${id}`, "manifest", (done) => ((share = done), render()));
    save(`api/exports/${id}/file`);
  } catch (error) {
    problem = sentence(error.message);
  }
  share = null;
  render();
}

export const view = (cropOf, render) => legs.length > 0 && h("div", { id: "journey", class: "panel" },
  h("h3", {}, "Journey"),
  h("div", { class: "tools" }, legs.map((one) => h("button", { key: one.id, class: "chip", title: "Remove", onclick: () => (toggle(one), render()) },
    h("img", { src: cropOf(one), alt: "" }), `${one.camera}, ${when(one.start_s, { timeStyle: "medium" })} ✕`))),
  session.role === "admin" && h("div", { key: "export", class: "tools" },
    h("button", { class: "primary", disabled: share != null, onclick: () => exportIt(render) }, "Export as one video"),
    h("label", { class: "inline" }, h("input", { type: "checkbox", checked: blursOthers, onchange: ({ target }) => (blursOthers = target.checked) }), "Blur everyone else"),
    share != null && h("progress", { value: share, "aria-label": "Exporting" })),
  problem && h("p", { class: "problem", role: "alert" }, problem));
