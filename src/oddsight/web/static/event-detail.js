// The event that is being reviewed: its footage, its facts, its explanation, and the form for its verdict.
import { link } from "./address.js";
import { download, fetched, session, telling } from "./api.js";
import { eventSummary, findingList } from "./cards.js";
import { when } from "./clock.js";
import { $, h, select, sentence } from "./dom.js";
import { byTrack } from "./overlay.js";
import { Player } from "./player.js";

const LEAD_S = 2, AROUND_S = 5, MINUTE_S = 60;
const EXPLANATIONS = [
  ["", "Why? Show…"], ["activation", "Where it looked"], ["contours", "Where it looked, outlined"],
  ["saliency", "The finest details that counted (slow)"], ["filters", "The patterns that it knows"],
];
const player = new Player();
// What has been typed for each event that has no verdict yet.
export const drafts = new Map();
let playing = null, explanation = null;

export function stop() {
  player.show(null);
  playing = explanation = null;
}

function play(event) {
  const origin = event.time_s - event.start, { video, camera } = event, key = JSON.stringify([event.id, video?.start, event.has_footage]);
  const clip = video && { src: `api/events/${event.id}/clip?from=${video.start}`, start: origin + video.start, size: video.size, tracks: byTrack(video.boxes, origin + video.start) };
  const span = [clip?.start ?? event.time_s - AROUND_S, origin + event.end + (clip ? 3 : 1) * AROUND_S];
  const boxed = event.findings.filter((one) => one.box).slice(0, 1);
  Object.assign(player.extras, { marked: event.tracks, regionsAt: (time) => boxed.filter((one) => time >= origin + one.start).map((one) => one.box) });
  if (key === playing) return player.subject && Object.assign(player.subject, { span });
  if (explanation?.id !== event.id) explanation = null;
  playing = key;
  player.show((clip || event.has_footage) && { camera, clip, span }, Math.max(event.time_s - LEAD_S, span[0]), true, AROUND_S);
}

async function explain(event, how, render) {
  URL.revokeObjectURL(explanation?.src);
  const own = (explanation = how ? { id: event.id, how } : null);
  player.setPlaying(!how);
  render();
  $("#detail").scrollTop = 0;
  if (!own) return;
  try {
    const blob = await (await fetched(`api/events/${event.id}/explanation?how=${how}`)).blob();
    Object.assign(own, { src: URL.createObjectURL(blob), isClip: blob.type.startsWith("video") });
  } catch (error) {
    own.problem = sentence(error.message);
  }
  render();
}

// An explanation takes the place of the footage, where the eye already is.
function stage(event, render) {
  const picture = h("img", { key: event.id, src: `api/events/${event.id}/picture`, alt: "", onerror: ({ target }) => (target.hidden = true) });
  if (!explanation) return player.subject ? player.element : h("div", { key: "still", class: "screen" }, h("p", { class: "message" }, "No footage of this is kept."), picture);
  const { src, isClip, problem } = explanation;
  return h("div", { id: "why", class: "player" },
    h("div", { class: "screen" }, src ? h(isClip ? "video" : "img", { src, autoplay: true, loop: true, playsinline: true, muted: true, alt: "The explanation" }) : h("p", { class: "message" }, problem ?? "Running the network again…")),
    h("div", { class: "controls tools" }, h("button", { onclick: () => explain(event, "", render) }, "Back to the footage")));
}

function verdictForm(event, { judge, isResting }) {
  const draft = { label: event.label, ...drafts.get(event.id) };
  const field = (name, text, maxlength) => h("input", {
    key: `${name} ${event.id}`, id: name, placeholder: text, "aria-label": text, maxlength, value: draft[name],
    oninput: ({ target }) => drafts.set(event.id, { ...drafts.get(event.id), [name]: target.value }),
    onkeydown: ({ key, target }) => key === "Escape" && target.blur(),
  });
  const button = (text, verdict, style) => h("button", { class: style, disabled: isResting, onclick: () => judge(verdict) }, text);
  return h("div", { id: "verdict", class: "tools" }, button("Confirm", "confirmed", "primary"), button("Dismiss", "dismissed"), field("note", "Note", 2000), field("label", "Label for teach", 64));
}

export function detail(event, actions, render) {
  play(event);
  const isAdmin = session.role === "admin", hasBeforeAndAfter = player.subject && event.findings[0]?.before != null;
  const exportIt = telling(() => download(`api/events/${event.id}/evidence`, `event-${event.id}.zip`, event.video ? "Exporting…" : "Exporting, once its clip is cut…"));
  const history = event.reviews.map((one) => h("li", { key: one.id }, `${one.undoes ? `Undone, back to ${one.verdict},` : one.verdict} by ${one.reviewer}, ${when(one.time_s)} ${one.note}`));
  return [
    stage(event, render),
    eventSummary(event, { inFull: true }),
    isAdmin && verdictForm(event, actions),
    h("div", { key: "more", class: "tools" },
      event.can_explain && select("Why", explanation?.how, EXPLANATIONS, (how, target) => (target.blur(), explain(event, how, render))),
      event.has_footage && h("a", { href: link("playback", "", { camera: event.camera, at: Math.max(event.time_s - MINUTE_S, 0), event: event.id }) }, "Play the minute before"),
      isAdmin && h("button", { onclick: exportIt }, "Export as evidence"),
      event.merged_into && h("a", { key: "merged", href: link("events", event.merged_into) }, "It is part of another event")),
    hasBeforeAndAfter && h("img", { key: `before ${event.id}`, class: "why", src: `api/events/${event.id}/picture`, alt: "The place before and after" }),
    findingList(event),
    h("ul", { id: "history", class: "note" }, history),
  ];
}
