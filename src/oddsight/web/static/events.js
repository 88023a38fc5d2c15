// The queue, its timeline, and the event that is being reviewed.
import { $, BLANK, html, query, request, session, svg, telling, toast, when, words } from "./dom.js";

let listed = [], next = null, chosen = null, shown = "", span = {}, asked = 0;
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

async function drawDetail() {
  const event = chosen && (await request("GET", `api/events/${chosen}`).catch(() => (chosen = null)));
  if (event && event.id !== chosen) return;
  $("#detail").hidden = !event;
  const key = event && JSON.stringify([event.id, event.kind, event.review, event.open, !event.video, event.findings.length]);
  if (!event || key === shown) return;
  shown = key;
  $("#detail").className = `panel ${event.severity}`;
  const button = (text, verdict, attributes) => html("button", { onclick: telling(() => review(verdict)), ...attributes }, text);
  const explainable = event.video?.privacy === "none" && event.findings.some((one) => one.box);
  $("#detail").replaceChildren(...[
    player(event), heading(event), html("p", { class: "reason" }, event.reason),
    html("p", { class: "where" }, `${event.camera} · ${when(event.time)} · ${Math.round(event.end - event.start)} s`),
    html("p", { class: "tools admin" },
      button("Confirm", "confirmed", { class: "primary" }), button("Dismiss", "dismissed"),
      html("input", { id: "label", placeholder: "Label for teach", "aria-label": "Label for teach", value: event.label }),
      html("input", { id: "note", placeholder: "Note", "aria-label": "Note" }),
      html("a", { href: `api/events/${event.id}/evidence` }, "Export as evidence")),
    explainable && html("p", { class: "tools" }, "Why:", ["activation", "contours", "saliency", "filters"].map((how) =>
      html("button", { onclick: telling(() => explain(event, how)) }, how))),
    html("div", { id: "why" }),
    html("ul", { class: "note" },
      event.findings.length > 1 && event.findings.slice(0, 20).map((one) => html("li", {}, one.reason)),
      event.reviews.map((one) => html("li", {}, `${one.verdict} by ${one.reviewer}, ${when(1000 * one.time_s)} ${one.note}`))),
  ].filter(Boolean));
}

async function review(verdict) {
  if (!chosen || session.role !== "admin") return;
  const id = chosen, at = listed.findIndex((event) => event.id === id), before = listed[at]?.review;
  const typed = JSON.parse(shown || "[]")[0] === id ? { label: $("#label").value.trim() || null, note: $("#note").value } : {};
  await request("POST", `api/events/${id}/review`, { verdict, ...typed });
  undoable.push([id, ["confirmed", "dismissed"].includes(before) ? before : "new"]);
  chosen = (listed[at + 1] ?? listed[at - 1])?.id;
  if (filters().review && filters().review !== verdict) listed = listed.filter((event) => event.id !== id);
  toast(`${verdict[0].toUpperCase()}${verdict.slice(1)}. Press u to undo.`);
  await session.refresh();
}

async function undo() {
  if (!undoable.length) return;
  const [id, verdict] = undoable.pop();
  await request("POST", `api/events/${id}/review`, { verdict });
  chosen = id;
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
