// The queue of events, and judging them.
import { address, link, setAddress } from "./address.js";
import { BLANK, query, request, session, telling, toast } from "./api.js";
import { eventCard, eventSummary } from "./cards.js";
import { $, counted, h, patch, sentence } from "./dom.js";
import { detail, drafts, stop } from "./event-detail.js";
import { asQuery, filterBar, filters, loadChoices, loadMarks } from "./event-filters.js";

const PAGE = 50, LARGEST_PAGE = 500, AT_TOP_PX = 30;
// The next event's buttons appear under the pointer, so they rest for longer than a double click takes.
const DOUBLE_CLICK_MS = 600;
const phone = matchMedia("(max-width: 860px)");
const undoable = [], unseen = new Set();
let listed = [], listedFor = null, depth = PAGE, hasMore = false, asked = 0;
// The event in the panel, or `{ id, isGone }`.
let shown = null, isResting = false, showsFilters = false;

const isOpen = () => address().tab === "events";
const chosen = () => address().subject;
const newestFirst = (one, other) => other.time_s - one.time_s || (other.id > one.id ? 1 : -1);

export const open = loadChoices;
export const close = stop;

async function loadList() {
  const events = [];
  let after;
  do {
    const page = await request("GET", `api/events?${query({ ...asQuery(filters()), after, limit: Math.min(depth - events.length, LARGEST_PAGE) })}`);
    events.push(...page.events);
    after = page.next;
  } while (after && events.length < depth);
  return [events, Boolean(after)];
}

async function loadChosen() {
  const id = chosen();
  const event = id && (await request("GET", `api/events/${encodeURIComponent(id)}`).catch((error) => {
    if (error.status !== 404 && error.status !== 422) throw error;
    return { id, isGone: true };
  }));
  if (id === chosen()) shown = event || null;
}

export async function refresh() {
  const turn = ++asked, key = JSON.stringify(filters());
  if (key !== listedFor) depth = PAGE;
  const [events, more] = await loadList();
  if (turn !== asked || !isOpen()) return;
  if (key === listedFor) {
    const before = new Set(listed.map((one) => one.id)), arrived = events.filter((one) => !before.has(one.id) && (!listed.length || newestFirst(one, listed[0]) < 0));
    for (const one of arrived) unseen.add(one.id);
    // What has come at the top must not push out the rows that someone has scrolled to.
    if (more && arrived.length) {
      depth += arrived.length;
      events.push(...listed.filter((one) => newestFirst(one, events.at(-1)) > 0));
    }
  } else unseen.clear();
  [listed, hasMore, listedFor] = [events, more, key];
  if (!chosen() && !phone.matches && listed.length) setAddress(link("events", listed[0].id, filters()));
  await Promise.all([loadChosen(), loadMarks(listed)]);
  render();
}

// The chosen event keeps its place, also when a colleague's verdict has taken it off the list.
function rows() {
  const pinned = shown && !shown.isGone && shown.id === chosen() ? [shown] : [];
  return [...listed.filter((one) => one.id !== pinned[0]?.id), ...pinned].sort(newestFirst);
}

async function choose(id, isAStep) {
  setAddress(link("events", id, filters()), isAStep);
  await loadChosen();
  render();
  if (id) $("#detail").scrollTop = 0;
  $("#queue .chosen")?.scrollIntoView({ block: "nearest" });
}

const narrow = telling((changes) => (setAddress(link("events", "", { ...filters(), ...changes }), true), refresh()));

// Actions go one after another, so that a quick hand never reviews one event twice.
let acting = Promise.resolve();
const inTurn = (action) => (acting = acting.then(telling(action)));

async function judge(verdict) {
  if (!shown || shown.isGone || shown.id !== chosen() || session.role !== "admin") return;
  const { id, reviews, label: known } = shown, { label = known ?? "", note = "" } = drafts.get(id) ?? {}, before = rows();
  const given = { verdict, label: label.trim() || null, note, seen: reviews.at(-1)?.id ?? 0 };
  const { review_id: review } = await request("POST", `api/events/${id}/review`, given).catch(async (error) => {
    if (error.status === 409) await refresh();
    throw new Error(error.status === 409 ? `${error.message}. Yours is not saved. Give it again to replace theirs.` : `Not saved. ${sentence(error.message)}`);
  });
  drafts.delete(id);
  undoable.push({ id, review, note });
  toast(`${sentence(verdict)}`);
  asked++;  // An answer that is on its way is from before this.
  if (filters().review !== "all" && filters().review !== verdict) listed = listed.filter((one) => one.id !== id);
  const at = before.findIndex((one) => one.id === id), next = before[at + 1] ?? before[at - 1];
  if (chosen() === id) await choose(next?.id ?? "");
  await session.refresh();
}

async function judgeByClick(verdict) {
  isResting = true;
  render();
  await inTurn(() => judge(verdict));
  setTimeout(() => ((isResting = false), render()), DOUBLE_CLICK_MS);
}

async function undo() {
  if (!undoable.length) return;
  const { id, review, note } = undoable.at(-1);
  try {
    await request("POST", `api/events/${id}/reviews/${review}/undo`);
    if (note) drafts.set(id, { note });
    toast("Undone.");
  } catch (error) {
    // After any other failure it can be tried again.
    if (error.status !== 409 && error.status !== 404) throw new Error(`Not undone. ${sentence(error.message)}`);
    toast(`Not undone: ${error.message}.`);
  }
  undoable.pop();
  await choose(id);
  await session.refresh();
}

const row = (event) => eventCard("li", event, { isChosen: event.id === chosen(), "data-id": event.id, onclick: () => inTurn(() => choose(event.id, phone.matches)) },
  h("img", { key: `${event.kind} ${event.severity}`, src: `api/events/${event.id}/picture`, alt: "", loading: "lazy", onerror: ({ target }) => (target.src = BLANK) }),
  eventSummary(event));

async function showNewest() {
  if (phone.matches) await choose("", true);
  $("#list").scrollTop = 0;
  render();
}

function toolbar() {
  return h("div", { key: "toolbar", class: "tools toolbar" },
    chosen() && h("button", { key: "back", class: "on-phone", onclick: () => inTurn(() => choose("", true)) }, "‹ List"),
    !chosen() && h("button", { key: "filters", class: "on-phone", "aria-expanded": String(showsFilters), onclick: () => ((showsFilters = !showsFilters), render()) }, "Filters"),
    session.role === "admin" && h("button", { key: "undo", disabled: !undoable.length, onclick: () => inTurn(undo) }, "Undo"),
    unseen.size > 0 && h("button", { key: "new", class: "news", onclick: telling(showNewest) }, `↑ ${counted(unseen.size, "new event")}`),
    h("span", { class: "legend keys" }, [["j", " "], ["k", " move, "], ["c", " confirm, "], ["d", " dismiss, "], ["u", " undo"]].map(([key, text]) => [h("kbd", {}, key), text])));
}

function panel() {
  if (!shown || shown.isGone) stop();
  if (!shown) return null;
  const gone = h("p", { class: "calm" }, "This event is gone. It has expired, or the link is from another site or an earlier scan.");
  return h("article", { id: "detail", class: `panel ${shown.severity ?? ""}` }, shown.isGone ? gone : detail(shown, { judge: judgeByClick, isResting }, render));
}

function render() {
  if (!isOpen()) return;
  const list = $("#list"), isAtTop = !list || list.scrollTop < AT_TOP_PX, events = rows();
  if (isAtTop && !(phone.matches && shown)) unseen.clear();
  // Rows may come and go above those in view, which must stay where they are.
  const anchor = !isAtTop && [...$("#queue").children].find((item) => item.getBoundingClientRect().top >= list.getBoundingClientRect().top && events.some((one) => one.id === item.dataset.id));
  const top = anchor && anchor.getBoundingClientRect().top;
  $("#events").className = `${shown ? "opened" : ""} ${showsFilters ? "filtering" : ""}`;
  patch($("#events"),
    h("div", { id: "filters" }, filterBar(narrow, (id) => inTurn(() => choose(id, phone.matches)), chosen())),
    h("div", { key: "split", class: "split" },
      h("div", { class: "queue-side" }, toolbar(), h("div", { id: "list", onscroll: ({ target }) => unseen.size && target.scrollTop < AT_TOP_PX && render() },
        h("ol", { id: "queue" }, events.map(row)),
        !events.length && h("p", { id: "nothing", class: "calm" }, "Nothing here."),
        hasMore && h("button", { id: "more", onclick: telling(() => ((depth = listed.length + PAGE), refresh())) }, "Older events"))),
      panel()));
  if (anchor) list.scrollTop += anchor.getBoundingClientRect().top - top;
}

addEventListener("keydown", (press) => {
  if (!isOpen() || press.target.closest("input, select") || press.ctrlKey || press.metaKey || press.altKey) return;
  const move = (step) => () => choose(rows()[rows().findIndex((event) => event.id === chosen()) + step]?.id ?? chosen());
  const actions = { j: move(1), k: move(-1), c: () => judge("confirmed"), d: () => judge("dismissed"), u: undo };
  const action = { ...actions, ArrowDown: actions.j, ArrowUp: actions.k }[press.key];
  if (!action || (press.repeat && "cdu".includes(press.key))) return;
  press.preventDefault();
  inTurn(action);
});
