// One axis of time, with a row for each camera: footage and gaps, activity, and events as spans.
// All is placed in shares of the width, so it fits any window and any paper.
import { isDated, ticks, when } from "./clock.js";
import { counted, h, words } from "./dom.js";

const LANES = 2, LEAST_MARK_PX = 14, TICK_PX = 115, SHORTEST_S = 10, LONGEST_S = 20 * 365 * 86400;
const SEVERITIES = ["info", "warning", "critical"];

export function zoomed([since, until], factor, about = (since + until) / 2) {
  const scale = Math.min(Math.max((until - since) * factor, SHORTEST_S), LONGEST_S) / (until - since);
  return [about - (about - since) * scale, about + (until - about) * scale];
}
const shifted = ([since, until], share) => [since, until].map((time) => time + share * (until - since));

export const viewButtons = (view, onview, about) => h("span", { key: "view", class: "view-buttons" }, [
  ["Earlier", "‹", shifted(view, -0.5)], ["Zoom out", "−", zoomed(view, 3, about)], ["Zoom in", "+", zoomed(view, 1 / 3, about)], ["Later", "›", shifted(view, 0.5)],
].map(([label, sign, next]) => h("button", { type: "button", "aria-label": label, title: label, onclick: () => onview(next) }, sign)));

// No mark covers another. Where the lanes are full, it joins the last one, which then counts its events.
function laidOut(events, leastSeconds) {
  const marks = [], lastIn = [];
  for (const event of events.toSorted((one, other) => one.start - other.start)) {
    const mark = { count: 1, ...event, reach: Math.max(event.end, event.start + leastSeconds) };
    let lane = 0;
    while (lane < LANES && lastIn[lane]?.reach > mark.start) lane++;
    if (lane < LANES) {
      marks.push((lastIn[lane] = Object.assign(mark, { lane })));
      continue;
    }
    const last = lastIn.reduce((one, other) => (other.start > one.start ? other : one));
    const severity = SEVERITIES[Math.max(...[last, mark].map((one) => SEVERITIES.indexOf(one.severity)))];
    Object.assign(last, { id: null, severity, count: last.count + mark.count, end: Math.max(last.end, mark.end) });
    last.reach = Math.max(last.reach, last.end);
  }
  return marks;
}

// `view` is its start and end. A row has a `name`, `events`, and bars of `footage` and `activity` if it likes.
export function timeline({ view, rows, widthPx, cursor, stretch, chosenRow, chosenEvent, onseek, onevent, onview }) {
  const [since, until] = view, length = until - since, hasNames = rows.some((row) => row.name);
  const trackPx = Math.max(widthPx - (hasNames ? Math.min(130, widthPx / 4) : 0), 100);
  const x = (time) => Math.min(Math.max((100 * (time - since)) / length, 0), 100);
  const spanning = (start, end) => `left: ${x(start)}%; width: ${x(end) - x(start)}%`;
  const pointed = (event) => {
    const box = event.currentTarget.getBoundingClientRect();
    return since + length * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 1);
  };
  const bars = (name, spans, heightOf) => h("path", {
    class: name,
    d: spans.filter(([start, end]) => end > since && start < until)
      .map(([start, end, share]) => `M${x(start)} 1v${-heightOf(share)}h${Math.max(x(end) - x(start), 300 / trackPx)}V1z`).join(""),
  });

  function mark(row, { id, kind, severity, count, start, end, lane }) {
    const label = `${id ? words(kind) : counted(count, "event")}, ${when(start)}`;
    const closer = () => onview(zoomed([start, Math.max(end, start + 1)], 1.5));
    return h("button", {
      key: id ?? start, type: "button", class: `mark ${severity}${id && id === chosenEvent ? " chosen" : ""}`, title: label, "aria-label": label,
      "data-id": id, style: `--at: ${x(start)}%; width: ${x(end) - x(start)}%; --lane: ${lane}`,
      // A long one is dragged along like the rest of the row.
      onpointerdown: (press) => (onseek && id && press.target.offsetWidth > 3 * LEAST_MARK_PX) || press.stopPropagation(),
      onclick: () => (id ? onevent(id, row.name, start) : closer()),
    }, !id && count);
  }

  function pressed(press, row) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[press.key], factor = { "+": 1 / 3, "-": 3 }[press.key];
    if (!(step || factor) || press.ctrlKey || press.metaKey || press.altKey) return;
    press.preventDefault();
    press.stopPropagation();
    if (factor) onview(zoomed(view, factor, cursor >= since && cursor <= until ? cursor : undefined));
    else if (cursor == null) onview(shifted(view, step / 4));
    else onseek(cursor + (step * length) / 100, row.name, 0);
  }

  function track(row) {
    const seek = (event) => onseek?.(pointed(event), row.name, (6 * length) / trackPx);
    const inView = row.events.filter((one) => one.end >= since && one.start <= until);
    return h("div", {
      class: `track${row.footage ? "" : " plain"}`, tabindex: 0, role: "group", "aria-label": `Timeline of ${row.name || "events"}`,
      onkeydown: (press) => pressed(press, row),
      onpointerdown(press) {
        press.currentTarget.setPointerCapture(press.pointerId);
        if (press.pointerType !== "touch") seek(press);  // A finger may only be scrolling.
      },
      onpointerup: (press) => press.pointerType === "touch" && press.currentTarget.hasPointerCapture(press.pointerId) && seek(press),
      onpointermove(move) {
        move.currentTarget.title = when(pointed(move));
        if (cursor != null && move.currentTarget.hasPointerCapture(move.pointerId)) seek(move);
      },
      onwheel(turn) {
        if (!turn.ctrlKey) return;
        turn.preventDefault();
        onview(zoomed(view, Math.exp(Math.sign(turn.deltaY) / 4), pointed(turn)));
      },
    },
    row.footage && h("svg", { viewBox: "0 0 100 1", preserveAspectRatio: "none", "aria-hidden": "true" },
      bars("footage", row.footage, () => 1), bars("activity", row.activity, (share) => 0.15 + 0.35 * share)),
    stretch && row.name === chosenRow && h("i", { key: "stretch", class: "stretch", style: spanning(...stretch) }),
    laidOut(inView.map((one) => ({ ...one, start: Math.max(one.start, since) })), (LEAST_MARK_PX * length) / trackPx).map((one) => mark(row, one)),
    cursor >= since && cursor <= until && h("i", { key: "cursor", class: "cursor", style: `left: ${x(cursor)}%` }));
  }

  const name = (text) => hasNames && h("span", { class: "name", title: text }, text);
  const labels = ticks(since, until, Math.max(trackPx / TICK_PX, 2.2)).filter(([time]) => ((100 - x(time)) * trackPx) / 100 > 62);
  return h("div", { key: `timeline ${isDated(until)}`, class: "timeline" },
    h("div", { class: "rows" }, rows.map((row) => h("div", { key: row.name, class: `row${row.name === chosenRow ? " chosen" : ""}` }, name(row.name), track(row)))),
    h("div", { class: "row" }, name(isDated(until) ? when(since, { dateStyle: "medium" }) : "No date"),
      h("div", { class: "ticks" }, labels.map(([time, text]) => h("span", { style: `left: ${x(time)}%` }, text)))));
}

export const timelineLegend = () => h("span", { key: "legend", class: "legend" },
  [["event", "event"], ["busy", "activity"], ["gap", "no footage"]].map(([name, text]) => [h("i", { class: `key ${name}` }), text]));
