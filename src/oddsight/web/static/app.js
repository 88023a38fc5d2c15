// The tabs, and the status that they all show.
import { address, link, setAddress } from "./address.js";
import { request, session, telling } from "./api.js";
import { useZone, when } from "./clock.js";
import { $, h, patch, words } from "./dom.js";
import * as cameras from "./cameras.js";
import * as events from "./events.js";
import * as live from "./live.js";
import * as playback from "./playback.js";
import * as search from "./search.js";
import * as settings from "./settings.js";
import * as setup from "./setup.js";
import * as visitors from "./visitors.js";

const REFRESH_MS = 2000;
const TABS = { live, events, playback, search, visitors, cameras, setup, settings };
let tab;

const isAllowed = (name) => Object.hasOwn(TABS, name) && (session.is_live || !$(`#${name}`).matches(".live-only")) && (session.role === "admin" || name !== "setup");

async function loadStatus() {
  if (session.is_live) session.status = await request("GET", "api/status");
  const { alerts: [alert], problems, disarmed } = session.status;
  document.title = alert ? `⚠ ${words(alert.kind).toUpperCase()} at ${alert.camera} · Oddsight` : "Oddsight";
  return [...problems, disarmed && `Disarmed by ${disarmed.by} until ${when(disarmed.until_s)}`].filter(Boolean);
}

async function refresh() {
  let problems = [];
  try {
    problems = await loadStatus();
    if (!document.hidden) {  // Behind another tab, only the title is seen.
      const waiting = await request("GET", "api/events?review=new&limit=20");
      Object.assign($("#unreviewed"), { textContent: waiting.next ? "20+" : waiting.events.length, hidden: !waiting.events.length });
      await TABS[tab]?.refresh();
    }
  } catch (error) {
    problems.push(`Oddsight does not answer (${error.message}). What you see is out of date.`);
  }
  patch($("#problems"), problems.map((text) => h("p", {}, text)));
}

async function route() {
  const isNew = session.is_live && session.role === "admin" && !session.status.cameras.length;
  if (!isAllowed(address().tab)) setAddress(link(isNew ? "setup" : session.is_live ? "live" : "events"));
  const { tab: next, subject } = address();
  if (next !== tab) TABS[tab]?.close?.();
  tab = next;
  for (const other in TABS) {
    $(`#${other}`).hidden = other !== tab;
    $(`nav [href="#${other}"]`).toggleAttribute("aria-current", other === tab);
  }
  $("nav [aria-current]").scrollIntoView({ block: "nearest" });  // On a phone the tabs scroll sideways.
  await TABS[tab].open?.(subject);
  await TABS[tab].refresh();
  scrollTo(0, 0);
}

Object.assign(session, { refresh, status: { cameras: [], destinations: [], alerts: [], problems: [] } }, await request("GET", "api/me"));
useZone(session.timezone);
document.body.classList.add(`${session.role}-role`, session.is_live ? "watching" : "stored");
await refresh();
addEventListener("hashchange", telling(route));
await telling(route)();
for (;;) {
  await new Promise((done) => setTimeout(done, REFRESH_MS));
  await refresh();
}
