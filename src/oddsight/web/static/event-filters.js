// What the queue is narrowed to, as the address has it, and the timeline of those events.
import { address } from "./address.js";
import { query, request, session } from "./api.js";
import { DAY_S, isDated } from "./clock.js";
import { $, h, select, words } from "./dom.js";
import { timeField } from "./fields.js";
import { usualView } from "./playback.js";
import { timeline, viewButtons } from "./timeline.js";

const REVIEWS = [["", "To review"], ["all", "All events"], ["confirmed", "Confirmed"], ["dismissed", "Dismissed"], ["suppressed", "Suppressed"]];
const SEVERITIES = [["", "Any severity"], ...["critical", "warning", "info"].map((one) => [one, one])];
let cameras = [], kinds = [], marks = [];

const moment = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : null);

export function filters() {
  const { review, camera, kind, severity, since, until } = address().values;
  const known = (value, options) => (options.some(([one]) => one === value) ? value : "");
  return { review: known(review, REVIEWS), camera, kind, severity: known(severity, SEVERITIES), since: moment(since), until: moment(until) };
}

export function asQuery({ review, since, until, ...rest }) {
  const stamp = (time) => time != null && new Date(1000 * time).toISOString();
  return { ...rest, review: review === "all" ? "" : review || "new", since: stamp(since), until: stamp(until) };
}

function span() {
  const now = Date.now() / 1000, [first, last] = session.is_live ? [now - DAY_S, now] : usualView(cameras), { since, until } = filters();
  const end = until ?? Math.max(last, (since ?? 0) + 10);
  return [Math.min(since ?? (first < end ? first : end - DAY_S), end - 1), end];
}

export async function loadChoices() {
  [cameras, kinds] = await Promise.all(["api/cameras", "api/kinds"].map((path) => request("GET", path)));
}

export async function loadMarks(listed) {
  const [from, to] = span(), wanted = asQuery({ ...filters(), since: null, until: null });
  kinds = [...new Set([...kinds, ...listed.map((one) => one.kind)])];
  marks = (await request("GET", `api/footage/timeline?${query({ ...wanted, from_s: from, to_s: to, bins: 1 })}`)).flatMap((row) => row.events);
}

export function filterBar(narrow, onevent, chosenEvent) {
  const chosen = filters(), view = span(), dated = isDated(view[1]);
  const all = (text, values, value, name = (one) => one) => [["", text], ...[...new Set([...values, value].filter(Boolean))].map((one) => [one, name(one)])];
  const choice = (label, name, options) => select(label, chosen[name], options, (value, target) => (target.blur(), narrow({ [name]: value })));
  const onview = ([since, until]) => narrow({ since: Math.floor(since), until: Math.ceil(until) });
  return [
    h("div", { class: "filters" },
      choice("Review", "review", REVIEWS),
      choice("Camera", "camera", all("All cameras", cameras.map((one) => one.name), chosen.camera)),
      choice("Kind", "kind", all("All kinds", kinds, chosen.kind, words)),
      choice("Severity", "severity", SEVERITIES),
      timeField("From", chosen.since, dated, (since) => narrow({ since })),
      timeField("To", chosen.until, dated, (until) => narrow({ until })),
      (chosen.since ?? chosen.until) != null && h("button", { onclick: () => narrow({ since: null, until: null }) }, "Any time")),
    h("div", { class: "panel strip beside" },
      timeline({ view, rows: [{ name: "", events: marks }], widthPx: $("#events").clientWidth - 190, chosenEvent, onevent, onview }), viewButtons(view, onview)),
  ];
}
