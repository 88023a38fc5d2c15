// Choosing a stretch of the footage that is playing, and getting it as a zip file.
import { finished, query, request, save, telling } from "./api.js";
import { duration, isDated } from "./clock.js";
import { counted, h, select, sentence } from "./dom.js";
import { timeField } from "./fields.js";

const AROUND_S = 30;
let form = null;

export const stretch = () => form && [form.since, form.until];
export const kept = () => (form?.keep == null ? [] : [form.keep]);

export function begin({ time }) {
  form ??= { since: Math.max(Math.floor(time - AROUND_S), 0), until: Math.ceil(time + AROUND_S) };
}

export function pick(track) {
  if (form) form.keep = form.keep === track ? null : track;
  return Boolean(form);
}

async function run(own, camera, render) {
  Object.assign(own, { isBusy: true, problem: null, result: null, share: 0 });
  render();
  try {
    ({ id: own.id } = await request("POST", `api/exports?${query({ camera })}`, { since_s: own.since, until_s: own.until, keep: kept() }));
    own.result = await finished(`api/exports/${own.id}`, "manifest", (share) => ((own.share = share), render()));
    if (own === form) save(`api/exports/${own.id}/file`);
  } catch (error) {
    own.problem = error.message.startsWith(camera) ? `${error.message}.` : sentence(error.message);
  }
  own.isBusy = false;
  render();
}

const outcome = ({ re_encoded: isEncoded, gaps }) =>
  `Exported, ${isEncoded ? "encoded anew" : "with no re-encoding"}.${gaps.length ? ` It has ${counted(gaps.length, "gap")} with no footage, which export.json lists.` : ""}`;

export function view(player, render) {
  if (!form) return null;
  const own = form, { camera } = player.subject, set = (changes) => (Object.assign(own, changes), render());
  const tracks = [...new Set([...kept(), ...player.overlay.tracksAt(camera, player.time)])];
  const edge = (name, label, round) => [
    timeField(label, own[name], isDated(player.time), (time) => time != null && set({ [name]: time })),
    h("button", { key: name, type: "button", onclick: () => set({ [name]: round(player.time) }) }, `${name === "since" ? "Start" : "End"} here`)];
  const close = telling(async () => {
    form = null;
    render();
    if (own.isBusy && own.id) await request("DELETE", `api/exports/${own.id}`);
  });
  return h("form", { id: "export", class: "panel", onsubmit: (submit) => (submit.preventDefault(), run(own, camera, render)) },
    h("h3", {}, `Export ${own.until > own.since ? duration(own.until - own.since) : "a stretch"} of ${camera}`),
    h("div", { class: "tools" }, edge("since", "From", Math.floor), edge("until", "To", Math.ceil),
      select("Blur", own.keep ?? "", [["", "Blur nobody"], ...tracks.map((track) => [track, `Blur all but track ${track}`])], (value) => set({ keep: tracks.find((track) => String(track) === value) })),
      h("button", { key: "start", class: "primary", disabled: own.isBusy }, "Export"), h("button", { key: "close", type: "button", onclick: close }, own.isBusy ? "Cancel" : "Close"),
      own.isBusy && h("progress", { value: own.share, "aria-label": "Exporting" })),
    h("p", { class: own.problem ? "problem" : "note", role: "status" }, own.problem ?? (own.result ? outcome(own.result) : "To blur everyone but one person, click their box in the picture.")));
}
