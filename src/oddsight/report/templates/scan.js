// The report's filters, timeline and cards. The address holds what is chosen, so Back and a reload keep it.
const report = JSON.parse($("#report-data").textContent);
const PAGE = 60;
const ORDERS = [["", "Gravest first"], ["time", "By time"]];
useZone(report.timezone);
let shown = PAGE, isPrinting = false;
const views = new Map();

const dayOf = (event) => (event.time ? localText(event.time_s).slice(0, 10) : "");
for (const event of [...report.events, ...report.moments]) Object.assign(event, { day: dayOf(event), names_clip: true });
const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const choices = (everything, values, text = (value) => value) => [["", everything], ...[...new Set(values)].sort().map((value) => [value, text(value)])];

const days = new Set(report.events.map((event) => event.day).filter(Boolean));
for (const [start, end] of report.cameras.flatMap((camera) => camera.footage).filter(([start]) => isDated(start))) {
  for (let time = start; time < end; time += DAY_S / 2) days.add(localText(time).slice(0, 10));
}

function go(changes) {
  const wanted = Object.entries({ ...state(), event: "", ...changes }).filter(([, value]) => value);
  if ("day" in changes) views.clear();
  history.replaceState(null, "", `#${new URLSearchParams(wanted)}`);
  arrive();
}

function matching(events) {
  const { day, camera, kind, order } = state();
  const found = events.filter((one) => (!day || one.day === day) && (!camera || one.camera === camera) && (!kind || one.kinds.includes(kind)));
  return order === "time" ? found.toSorted((one, other) => one.time_s - other.time_s) : found;
}

// Footage with no date cannot share an axis with the rest.
function timelineOf(dated, events) {
  const { day, camera, event: chosenEvent } = state(), midnight = day && fromLocalText(`${day}T00:00`);
  const [first, last] = day ? [midnight, fromLocalText(`${day}T23:59:59`) + 1] : [-Infinity, Infinity];
  const belongs = ([start, end]) => isDated(start) === dated && end > first && start < last;
  const cameras = report.cameras.filter((one) => (!camera || one.name === camera) && one.footage.some(belongs));
  if (!cameras.length) return null;
  const spans = cameras.map((one) => one.footage.filter(belongs));
  const since = Math.max(Math.min(...spans.map((some) => some[0][0])), first), until = Math.min(Math.max(...spans.map((some) => some.at(-1)[1])), last);
  const view = views.get(dated) ?? [since, Math.max(until, since + 1)], onview = (next) => (views.set(dated, next), render());
  const byCamera = Map.groupBy(events, (one) => one.camera);
  const marks = (name) => (byCamera.get(name) ?? []).map((one) => ({ ...one, start: one.time_s, end: one.time_s + one.end - one.start }));
  const rows = cameras.map((one) => ({ ...one, events: marks(one.name) }));
  return h("div", { key: dated, class: "panel strip" },
    timeline({ view, rows, widthPx: $("#events").clientWidth - 30, chosenEvent, onview, onevent: (id) => go({ event: id }) }),
    h("div", { class: "tools" }, viewButtons(view, onview), timelineLegend()));
}

const pauseOthers = (video) => document.querySelectorAll("video").forEach((other) => other !== video && other.pause());

// Controls would cover the picture, so they come with the first play.
function play(video) {
  pauseOthers(video);
  video.controls = true;
  video.play().catch(() => {});  // A later click may interrupt the start.
}

const clip = (path) => h("video", {
  tabindex: 0, title: "Play", muted: true, playsinline: true, preload: "none", poster: `${path}.jpg`, src: `${path}.mp4`,
  onplay: ({ target }) => target.paused || pauseOthers(target),
  onclick: (click) => click.target.controls || (click.preventDefault(), play(click.target)),
  onkeydown: (press) => press.target.controls || !["Enter", " "].includes(press.key) || (press.preventDefault(), play(press.target)),
});

function media(files, alt) {
  const [picture, video] = files;
  if (!picture) return null;
  return video && !isPrinting ? clip(picture.slice(0, -4)) : h("img", { src: picture, alt, loading: isPrinting ? "eager" : "lazy" });
}

const card = (event) => eventCard("article", event, { isChosen: event.id === state().event, tabindex: -1 }, media(event.media, "The event"),
  eventSummary(event, { rank: event.rank, inFull: true }),
  event.why.length > 0 && h("details", { key: "why", open: true }, h("summary", {}, "What the network looked at"), media(event.why, "The explanation")),
  findingList(event));

function render() {
  const { day, camera, kind, order, event: chosen } = state(), events = matching(report.events), moments = matching(report.moments);
  const everything = [...report.events, ...report.moments], cameras = [...report.cameras.map((one) => one.name), ...everything.map((one) => one.camera)];
  patch($("#filters"),
    days.size > 1 && select("Day", day, choices("All days", days), (day) => go({ day })),
    new Set(cameras).size > 1 && select("Camera", camera, choices("All cameras", cameras), (camera) => go({ camera })),
    everything.length > 1 && select("Kind", kind, choices("All kinds", everything.flatMap((one) => one.kinds), words), (kind) => go({ kind })),
    report.events.length > 1 && select("Order", order, ORDERS, (order) => go({ order })));
  patch($("#timelines"), [true, false].map((dated) => timelineOf(dated, events)));
  shown = Math.max(shown, events.findIndex((one) => one.id === chosen) + 1);
  const count = isPrinting ? Infinity : shown, isWhole = report.events.length === report.event_count;
  patch($("#events"),
    !isWhole && h("p", { key: "part", class: "note" }, `This page lists the ${counted(report.events.length, "gravest event")}. events.jsonl has them all.`),
    report.events.length > 0 && !events.length && h("p", { id: "no-match", class: "calm" }, `No event ${isWhole ? "" : "on this page "}matches the filters.`),
    h("div", { class: "cards" }, events.slice(0, count).map(card)),
    events.length > count && h("button", { onclick: () => ((shown += 4 * PAGE), render()) }, `Show more, of ${counted(events.length, "event")}`));
  patch($("#moments"), moments.length > 0 && [h("h2", {}, "The most unusual of what raised no event"), h("div", { class: "cards" }, moments.map(card))]);
}

function arrive() {
  render();
  const chosen = $(".card.chosen"), video = chosen?.querySelector(":scope > video");
  chosen?.scrollIntoView({ block: "nearest" });
  chosen?.focus({ preventScroll: true });
  if (video) play(video);
}

addEventListener("hashchange", arrive);
addEventListener("resize", render);
addEventListener("beforeprint", () => ((isPrinting = true), render()));
addEventListener("afterprint", () => ((isPrinting = false), render()));
arrive();
