// The counts of visitors, for a stretch of days.
import { address, link, setAddress } from "./address.js";
import { download, query, request, session, telling } from "./api.js";
import { DAY_S } from "./clock.js";
import { countsView } from "./counts.js";
import { $, h, patch } from "./dom.js";
import { timeField } from "./fields.js";
import { usualView } from "./playback.js";

const USUAL_DAYS = 62;
let latest = 0, answer = null, asked = 0;

function span() {
  const { since, until } = address().values, last = Number(until) || latest;
  return { from_s: Number(since) || last - USUAL_DAYS * DAY_S, to_s: last };
}

export async function open() {
  const [, last] = usualView(await request("GET", "api/cameras"));
  [latest, answer] = [session.is_live ? Date.now() / 1000 : last + DAY_S, null];
}

export async function refresh() {
  if (answer?.done_share === 1) return;
  const turn = ++asked;
  render();
  const found = await request("GET", `api/counts?${query(span())}`);
  if (turn === asked) answer = found;
  render();
}

function change(values) {
  setAddress(link("visitors", "", { ...address().values, ...values }));
  render();
}

function render() {
  const { values } = address(), narrow = telling((changes) => ((answer = null), change(changes), refresh()));
  const nothing = "There is nothing to count by day: no footage with a date lies in this time.";
  patch($("#visitors"),
    h("div", { key: "span", class: "filters" },
      timeField("From", Number(values.since) || null, true, (since) => narrow({ since })), timeField("To", Number(values.until) || null, true, (until) => narrow({ until })),
      h("button", { onclick: telling(() => download(`api/counts?${query({ ...span(), csv: true })}`, "counts.csv", "Counting…")) }, "Download counts.csv"),
      answer?.done_share !== 1 && h("progress", { value: answer?.done_share ?? 0, "aria-label": "Counting" })),
    answer?.series.length > 0 ? h("div", { key: "charts" }, countsView(answer.series, values, change)) : answer?.done_share === 1 && h("p", { class: "calm" }, nothing));
}
