// An event as the report and the app show it.
import { duration, elapsed, when } from "./clock.js";
import { counted, h, words } from "./dom.js";

const MOST_TRACKS = 6, MOST_FINDINGS = 20;
export const badge = (tone, text) => h("span", { key: text, class: `badge ${tone}` }, text);

function who({ tracks }) {
  const named = tracks.slice(0, MOST_TRACKS).join(", ");
  return tracks.length > 0 && `track${tracks.length > 1 ? "s" : ""} ${named}${tracks.length > MOST_TRACKS ? " and more" : ""}`;
}

export function eventSummary(event, { rank, inFull } = {}) {
  const inClip = event.clip && (!event.time || event.names_clip) && `${event.clip} at ${elapsed(event.start)}`;
  const facts = [event.camera, event.time && when(event.time_s), inClip, duration(event.end - event.start)];
  const subject = inFull && [who(event), event.whereabouts].filter(Boolean).join(", ");
  return [
    h("div", { key: "top", class: "top" }, rank && h("b", {}, rank), h("span", { class: "kind" }, words(event.kind)), event.zone,
      event.open && badge("warning", "ongoing"), event.review && event.review !== "new" && badge("info", event.review),
      event.from_earlier_scan && badge("info", "from an earlier scan")),
    h("p", { key: "reason", class: "reason" }, event.reason),
    h("p", { key: "where", class: "where" }, facts.filter(Boolean).join(" · ")),
    subject && h("p", { key: "who", class: "who note" }, subject[0].toUpperCase() + subject.slice(1)),
  ].filter(Boolean);
}

export const findingList = ({ findings, finding_count: count }) => findings.length > 1 && h("details", { key: "findings" },
  h("summary", {}, counted(count ?? findings.length, "finding")),
  h("ul", {}, findings.slice(0, MOST_FINDINGS).map((one) => h("li", {}, one.track != null && `Track ${one.track}: `, one.reason))));

export const eventCard = (tag, event, { isChosen, ...attributes }, media, ...body) =>
  h(tag, { key: event.id, id: `event-${event.id}`, class: `card ${event.severity}${isChosen ? " chosen" : ""}`, ...attributes },
    media, h("div", { class: "body" }, body));
