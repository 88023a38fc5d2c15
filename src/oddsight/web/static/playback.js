// The footage of all cameras on one timeline.
import { address, link, setAddress } from "./address.js";
import { query, request, session, telling, toast } from "./api.js";
import { DAY_S, isDated } from "./clock.js";
import { $, h, patch } from "./dom.js";
import * as exporting from "./export.js";
import { timeField } from "./fields.js";
import { Player } from "./player.js";
import * as stills from "./stills.js";
import { timeline, timelineLegend, viewButtons } from "./timeline.js";

const LEAD_S = 2, STEP_S = 10, MINUTE_S = 60, FOLLOW_MS = 250, ADDRESS_MS = 1000;
const player = new Player();
let cameras = [], rows = [], view = [0, 1], linkedEvent = null, linkedTrack = null, asked = 0, drawnMs = 0, addressedMs = 0, wasInView = true;
const camera = () => player.subject?.camera;

// All of a scan, or a live site's last hour.
export function usualView(listed) {
  const now = Date.now() / 1000, extents = listed.map((one) => one.extent_s).filter(Boolean), dated = extents.filter(([start]) => isDated(start));
  const chosen = dated.length ? dated : extents;
  if (!chosen.length) return [now - DAY_S, now];
  return [Math.min(...chosen.map(([start]) => start)), Math.max(...chosen.map(([, end]) => end))];
}

export async function open() {
  const { values } = address();
  cameras = await request("GET", "api/cameras");
  if (!cameras.length) return render();
  const chosen = cameras.find((one) => one.name === values.camera) ?? cameras.find((one) => one.extent_s) ?? cameras[0];
  const [first, last] = usualView([chosen]), isAsked = Number.isFinite(Number(values.at));
  const time = isAsked ? Number(values.at) : session.is_live ? Math.max(last - MINUTE_S, first) : first;
  const whole = usualView(cameras.filter((one) => one.extent_s && isDated(one.extent_s[0]) === isDated(time)));
  view = [Number(values.from), Number(values.to)];
  if (!(view[0] < view[1])) view = session.is_live || (isAsked && whole[1] - whole[0] > 1800) ? [time - 1500, time + 300] : whole;
  [linkedEvent, linkedTrack] = [values.event, values.track];
  player.show({ camera: chosen.name }, time, isAsked && !values.paused, isAsked ? (linkedEvent ? MINUTE_S : LEAD_S) : Infinity);
}

export const close = () => player.show(null);

export async function refresh() {
  if (!camera()) return;
  const turn = ++asked, bins = Math.round(Math.max($("#playback").clientWidth, 300) / 3);
  const found = await request("GET", `api/footage/timeline?${query({ from_s: view[0], to_s: view[1], bins })}`);
  if (turn !== asked) return;
  rows = found;
  render();
}

function remember() {
  if (!camera() || address().tab !== "playback") return;
  const [from, to] = view.map(Math.round);
  addressedMs = Date.now();
  setAddress(link("playback", "", { camera: camera(), at: player.time.toFixed(1), from, to, paused: !player.isPlaying && 1 }));
}

const look = telling((next) => ((view = next), render(), remember(), refresh()));
const isInView = (time) => time >= view[0] && time <= view[1];

function go(time, name = camera(), snapSeconds = 0, isPlaying = true) {
  wasInView = true;
  player.show({ camera: name }, time, isPlaying, snapSeconds);
  render();
}

const skip = telling(async (backward) => {
  const { at_s: time } = await request("GET", `api/footage/activity?${query({ camera: camera(), at_s: player.time + (backward ? 0 : LEAD_S), backward })}`);
  if (time == null) toast(`${camera()} has no ${backward ? "earlier" : "later"} activity with footage.`);
  else go(time - LEAD_S + 1, camera(), LEAD_S);
});

let trailing;
Object.assign(player.extras, {
  onpick: (track) => exporting.pick(track) && render(),
  buttons: () => [["Previous activity", "⇤", () => skip(true)], ["10 seconds back", "−10 s", () => player.seek(player.time - STEP_S)],
    ["10 seconds on", "+10 s", () => player.seek(player.time + STEP_S)], ["Next activity", "⇥", () => skip(false)],
  ].map(([label, text, onclick]) => h("button", { key: label, "aria-label": label, title: label, onclick }, text)),
  ontime(time) {
    // The timeline follows the footage, unless the user has looked away from it.
    const hasLeft = wasInView && !isInView(time);
    wasInView = isInView(time);
    if (hasLeft) look([time - (view[1] - view[0]) / 4, time + (3 * (view[1] - view[0])) / 4]);
    clearTimeout(trailing);
    trailing = setTimeout(() => (render(), remember()), FOLLOW_MS);
    if (Date.now() - drawnMs > FOLLOW_MS) render();
    if (Date.now() - addressedMs > ADDRESS_MS) remember();
  },
});

function render() {
  drawnMs = Date.now();
  if (!camera()) return patch($("#playback"), !cameras.length && h("p", { class: "calm" }, "Nothing has been recorded yet."));
  const { time } = player, others = cameras.map((one) => one.name).filter((name) => name !== camera());
  const onview = (next) => ((wasInView = false), look(next));
  const onevent = (id, name, start) => ((linkedEvent = id), go(start - LEAD_S, name, LEAD_S));
  const own = rows.find((row) => row.name === camera())?.events ?? [], isNow = (one) => one.id && one.start - LEAD_S <= time && time <= one.end;
  const chosenEvent = (own.find((one) => one.id === linkedEvent && isNow(one)) ?? own.find(isNow) ?? own.find((one) => one.id && one.id === linkedEvent))?.id;
  player.extras.marked = exporting.stretch() ? exporting.kept() : [linkedTrack, Number(linkedTrack)];
  patch($("#playback"),
    h("div", { key: "stage", class: `stage-row${others.length ? "" : " alone"}` },
      h("div", { class: "panel main-camera" }, h("h3", {}, camera()), player.element),
      others.length > 0 && stills.view(others, () => player.time, (name) => go(time, name, 0, player.isPlaying), render)),
    h("div", { key: "strip", class: "panel strip" },
      timeline({ view, rows, widthPx: $("#playback").clientWidth - 30, cursor: time, stretch: exporting.stretch(), chosenRow: camera(), chosenEvent, onseek: go, onevent, onview }),
      h("div", { class: "tools" }, viewButtons(view, onview, isInView(time) ? time : undefined),
        timeField("Go to", time, isDated(time), (next) => next != null && go(next, camera(), 0, player.isPlaying)),
        chosenEvent && h("a", { href: link("events", chosenEvent, { review: "all" }) }, "Review this event"),
        session.role === "admin" && h("button", { key: "export", onclick: () => (exporting.begin(player), render(), $("#export").scrollIntoView({ block: "nearest" })) }, "Export…"),
        timelineLegend())),
    exporting.view(player, render));
}

addEventListener("keydown", (press) => {
  if (!camera() || press.target.closest("input, select") || press.ctrlKey || press.metaKey || press.altKey) return;
  const step = (seconds) => () => player.seek(player.time + seconds);
  const action = { " ": () => player.setPlaying(!player.isPlaying), ArrowLeft: step(-STEP_S), ArrowRight: step(STEP_S), n: () => skip(false), p: () => skip(true) }[press.key];
  if (!action || (press.key === " " && press.target.closest("button"))) return;
  press.preventDefault();
  action();
});
