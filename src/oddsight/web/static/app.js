// The tabs, and the status that they all show.
import { $, html, request, session, telling, when } from "./dom.js";
import * as cameras from "./cameras.js";
import * as events from "./events.js";
import * as live from "./live.js";
import * as settings from "./settings.js";
import * as setup from "./setup.js";

const TABS = { live, events, cameras, setup, settings };
let tab;

async function refresh() {
  let problems = [];
  try {
    session.status = await request("GET", "api/status");
    const { timezone, disarmed } = session.status;
    session.timezone = timezone;
    problems = [...session.status.problems];
    if (disarmed) problems.push(`Disarmed by ${disarmed.by} until ${when(1000 * disarmed.until_s)}`);
    const waiting = await request("GET", "api/events?review=new&limit=20");
    Object.assign($("#unreviewed"), { textContent: waiting.next ? "20+" : waiting.events.length, hidden: !waiting.events.length });
    await TABS[tab]?.refresh();
  } catch (error) {
    problems.push(`Oddsight does not answer (${error.message}). What you see is out of date.`);
  }
  $("#problems").replaceChildren(...problems.map((text) => html("p", {}, text)));
}

async function route() {
  const [name, ...rest] = location.hash.slice(1).split("/");
  const isAdmin = session.role === "admin";
  const usual = isAdmin && !session.status.cameras.length ? "setup" : "live";
  tab = Object.hasOwn(TABS, name) && (isAdmin || name !== "setup") ? name : usual;
  for (const other in TABS) {
    $(`#${other}`).hidden = other !== tab;
    $(`nav [href="#${other}"]`).toggleAttribute("aria-current", other === tab);
  }
  await TABS[tab].open?.(decodeURIComponent(rest.join("/")));
  await TABS[tab].refresh();
  scrollTo(0, 0);
}

Object.assign(session, await request("GET", "api/me"));
document.body.classList.add(session.role + "-role");
await refresh();
session.refresh = refresh;
addEventListener("hashchange", telling(route));
await telling(route)();
for (;;) {
  await new Promise((done) => setTimeout(done, 2000));
  if (!document.hidden) await refresh();
}
