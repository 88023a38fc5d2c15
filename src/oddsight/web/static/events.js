// The queue, its timeline, and the event that is being reviewed.
import { $, BLANK, html, query, request, session, svg, telling, toast, when, words } from "./dom.js";

let listed = [], next = null, chosen = null, span = {}, asked = 0;
const undoable = [];
const filters = () => Object.fromEntries([...new FormData($("#filters"))].filter(([name]) => name !== "days"));

function offer(name, values) {
  const select = $("#filters").elements[name], known = [...select.options].map((option) => option.value);
  select.append(...values.filter((value) => !known.includes(value)).map((value) => html("option", { value }, value)));
}

export async function open(id) {
  offer("camera", session.status.cameras.map((camera) => camera.name));
  offer("kind", await request("GET", "api/kinds"));
  if (id) chosen = id;
}

export async function refresh(anew = false) {
  const turn = ++asked;
  const page = await request("GET", `api/events?${query({ ...filters(), ...span })}`);
  if (turn !== asked) return;
  // Older pages that were loaded stay, below the newest one.
  const oldest = page.events.at(-1);
  const kept = anew || !page.next ? [] : listed.filter((one) => new Date(one.time) < new Date(oldest.time));
  [listed, next] = [[...page.events, ...kept], kept.length ? next : page.next];
  if (anew || !chosen) chosen = listed[0]?.id;
  offer("kind", listed.map((one) => one.kind));
  drawQueue();
  await Promise.all([drawDetail(), drawTimeline()]);
}

const rows = new Map();
function drawQueue() {
  const items = listed.map((event) => {
    const key = JSON.stringify([event.kind, event.reason, event.review, event.open, event.severity]);
    if (rows.get(event.id)?.key !== key) rows.set(event.id, { key, item: row(event) });
    const { item } = rows.get(event.id);
    item.classList.toggle("chosen", event.id === chosen);
    return item;
  });
  for (const id of rows.keys()) if (!listed.some((event) => event.id === id)) rows.delete(id);
  if (items.length !== $("#queue").children.length || items.some((item, at) => item !== $("#queue").children[at])) {
    $("#queue").replaceChildren(...items);
  }
  $("#nothing").hidden = listed.length > 0;
  $("#more").hidden = !next;
}

const heading = (event) => html("div", { class: "top" },
  html("span", { class: "kind" }, words(event.kind)), event.zone,
  event.open && html("span", { class: "badge warning" }, "ongoing"),
  event.review !== "new" && html("span", { class: "badge info" }, event.review));

const row = (event) => html("li", { class: `card ${event.severity}`, "data-id": event.id, onclick: telling(() => choose(event.id, true)) },
  html("img", { src: `api/events/${event.id}/picture`, alt: "", loading: "lazy", onerror: ({ target }) => (target.src = BLANK) }),
  html("div", {}, heading(event), html("p", {}, event.reason), html("p", { class: "where" }, `${event.camera} · ${when(event.time)}`)));

async function choose(id, byHand) {
  chosen = id;
  drawQueue();
  await drawDetail();
  (byHand && innerWidth < 860 ? $("#detail") : $("#queue .chosen"))?.scrollIntoView({ block: "nearest" });
}

function player(event) {
  const poster = `api/events/${event.id}/picture`;
  if (!event.video) return html("img", { src: poster, alt: "", onerror: ({ target }) => target.remove() });
  const video = html("video", { src: `api/events/${event.id}/clip`, poster, controls: true, autoplay: true, loop: true, playsinline: true });
  const overlay = svg("svg", { viewBox: `0 0 ${event.video.size.join(" ")}` });
  const box = ([x1, y1, x2, y2], tone) => svg("rect", { x: x1, y: y1, width: x2 - x1, height: y2 - y1, class: tone });
  video.muted = true;
  video.addEventListener("loadedmetadata", () => (video.currentTime = Math.max(event.start - event.video.start - 2, 0)), { once: true });
  video.requestVideoFrameCallback?.(function draw() {
    const t = video.currentTime, now = event.video.boxes.filter(([at]) => at <= t + 0.05 && at > t - 0.4);
    const recognised = t >= event.start - event.video.start ? event.findings.filter((one) => one.box).slice(0, 1) : [];
    const newest = new Map(now.map(([, track, ...corners]) => [track, corners]));
    overlay.replaceChildren(...[...newest.values()].map((corners) => box(corners, "warning")), ...recognised.map((one) => box(one.box, "critical")));
    video.requestVideoFrameCallback(draw);
  });
  return html("div", { class: "stage" }, video, overlay);
}

async function explain(event, how) {
  const place = $("#why");
  place.replaceChildren(html("p", { class: "note" }, "Running the network again…"));
  const response = await fetch(`api/events/${event.id}/explanation?how=${how}`);
  if (!response.ok) return place.replaceChildren(html("p", { class: "problem" }, (await response.json()).detail));
  const isClip = response.headers.get("content-type").startsWith("video");
  place.replaceChildren(Object.assign(html(isClip ? "video" : "img", { src: response.url, autoplay: true, loop: true, playsinline: true }), { muted: true }));
}

// Each part of the panel is rebuilt only when what it shows has changed, and the form never is for the same event.
const drawn = new Map();
function part(name, facts, build) {
  const key = JSON.stringify(facts);
  if (drawn.get(name) !== key) $(`#${name}`).replaceChildren(...[build()].flat().filter(Boolean));
  drawn.set(name, key);
}

// The event in the panel, and what has been typed for each event that has no verdict yet.
let shown = null;
const drafts = new Map();

async function drawDetail() {
  const id = chosen;
  const event = id && (await request("GET", `api/events/${id}`).catch((error) => {
    if (error.status !== 404) throw error;
  }));
  if (id !== chosen || (!event && id && $("#verdict").contains(document.activeElement))) return;
  [chosen, shown] = [event?.id ?? null, event?.id ?? null];
  $("#detail").hidden = !event;
  if (!event) return;
  $("#detail").className = `panel ${event.severity}`;
  const explainable = event.video?.privacy === "none" && event.findings.some((one) => one.box && one.source !== "scene");
  const where = `${event.camera} · ${when(event.time)} · ${Math.round(event.end - event.start)} s`;
  part("player", [id, event.video?.start, event.kind], () => player(event));
  part("summary", [id, event.kind, event.review, event.open, event.reason, where], () =>
    [heading(event), html("p", { class: "reason" }, event.reason), html("p", { class: "where" }, where)]);
  part("verdict", [id], () => verdictForm(event));
  part("explain", [id, explainable], () => explainable && ["Why:", ...["activation", "contours", "saliency", "filters"].map((how) =>
    html("button", { onclick: telling(() => explain(event, how)) }, how))]);
  const isAChange = Boolean(event.video) && event.findings[0]?.before != null;
  part("why", [id, isAChange], () => isAChange && html("img", { src: `api/events/${id}/picture`, alt: "The place before and after" }));
  part("history", [id, event.findings.map((one) => one.reason), event.reviews], () => [
    ...event.findings.slice(0, event.findings.length > 1 ? 20 : 0).map((one) => html("li", {}, one.reason)),
    ...event.reviews.map((one) => html("li", {}, `${one.verdict} by ${one.reviewer}, ${when(1000 * one.time_s)} ${one.note}`))]);
}

function verdictForm(event) {
  const draft = { label: event.label, ...drafts.get(event.id) };
  const field = (name, text) => html("input", {
    id: name, placeholder: text, "aria-label": text, value: draft[name],
    oninput: ({ target }) => drafts.set(event.id, Object.assign(draft, { [name]: target.value })),
  });
  const button = (text, verdict, style) => html("button", { class: style, onclick: telling(() => reviewByClick(verdict)) }, text);
  return [button("Confirm", "confirmed", "primary"), button("Dismiss", "dismissed"), field("label", "Label for teach"),
    field("note", "Note"), html("a", { href: `api/events/${event.id}/evidence` }, "Export as evidence")];
}

// The next event's buttons appear under the pointer, so they rest for longer than a double click takes.
const DOUBLE_CLICK_MS = 600;
async function reviewByClick(verdict) {
  $("#verdict").disabled = true;
  try {
    await review(verdict);
  } finally {
    setTimeout(() => ($("#verdict").disabled = false), DOUBLE_CLICK_MS);
  }
}

async function review(verdict) {
  if (!shown || shown !== chosen || session.role !== "admin") return;
  const id = shown, at = listed.findIndex((event) => event.id === id), before = listed[at]?.review;
  await request("POST", `api/events/${id}/review`, { verdict, label: $("#label").value.trim() || null, note: $("#note").value });
  drafts.delete(id);
  drawn.delete("verdict");
  undoable.push([id, ["confirmed", "dismissed"].includes(before) ? before : "new"]);
  if (chosen === id) chosen = (listed[at + 1] ?? listed[at - 1])?.id;
  if (filters().review && filters().review !== verdict) listed = listed.filter((event) => event.id !== id);
  toast(`${verdict[0].toUpperCase()}${verdict.slice(1)}. Press u to undo.`);
  await drawDetail();
  await session.refresh();
}

async function undo() {
  if (!undoable.length) return;
  const [id, verdict] = undoable.pop();
  await request("POST", `api/events/${id}/review`, { verdict });
  chosen = id;
  await drawDetail();
  await session.refresh();
}

async function drawTimeline() {
  const since = new Date(Date.now() - 86_400_000 * $("#filters").elements.days.value).toISOString();
  const { since_s, bin_s, bins, counts } = await request("GET", `api/timeline?${query({ ...filters(), since })}`);
  const totals = Array(bins).fill(0), moment = (bin) => new Date(1000 * (since_s + bin * bin_s));
  const bars = counts.map(({ bin, severity, events }) => ({ bin, severity, events, top: (totals[bin] += events) }));
  const tallest = Math.max(...totals, 3);
  $("#timeline").setAttribute("viewBox", `0 0 ${bins} ${tallest}`);
  $("#timeline").replaceChildren(...bars.map(({ bin, severity, events, top }) => svg("rect", {
    x: bin + 0.08, width: 0.84, y: tallest - top, height: events, class: severity,
    onclick: () => narrow({ since: moment(bin).toISOString(), until: moment(bin + 1).toISOString() }),
  }, svg("title", {}, `${events} ${severity}, ${when(moment(bin))}`))));
  const parts = bin_s < 1000 ? { timeStyle: "short" } : { month: "short", day: "numeric" };
  $("#ticks").replaceChildren(...[0, 1, 2, 3, 4].map((quarter) => html("span", {}, when(moment((quarter * bins) / 4), parts))));
}

const narrow = telling((to) => {
  span = to;
  Object.assign($("#any-time"), { hidden: !to.since, textContent: to.since ? `From ${when(to.since)} ✕` : "" });
  return refresh(true);
});

$("#any-time").onclick = () => narrow({});
$("#filters").onchange = telling(({ target }) => (target.blur(), refresh(true)));
$("#more").onclick = telling(async () => {
  const page = await request("GET", `api/events?${query({ ...filters(), ...span, after: next })}`);
  [listed, next] = [[...listed, ...page.events], page.next];
  drawQueue();
});

// Keys act one after another, so that a quick hand never reviews one event twice.
let acting = Promise.resolve();
addEventListener("keydown", (press) => {
  if ($("#events").hidden || press.target.closest("input, select") || press.ctrlKey || press.metaKey || press.altKey) return;
  const move = (step) => () => choose((listed[listed.findIndex((event) => event.id === chosen) + step] ?? { id: chosen }).id);
  const actions = { j: move(1), k: move(-1), c: () => review("confirmed"), d: () => review("dismissed"), u: undo };
  const action = { ...actions, ArrowDown: actions.j, ArrowUp: actions.k }[press.key];
  if (!action || (press.repeat && "cdu".includes(press.key))) return;
  press.preventDefault();
  acting = acting.then(telling(action));
});
