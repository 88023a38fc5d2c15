// Visitors, dwell and occupancy by day, hour and weekday. A period with no footage is hatched, and is no zero.
import { h, select } from "./dom.js";

const DAY_MS = 86_400_000, MOST_LABELS = 7, WHOLE_DAY_H = 22;
const MEASURES = { visitors: "Visitors", dwell_s: "Dwell, in seconds", occupancy: "Mean number present" };
const dateText = (day, parts) => new Date(day).toLocaleDateString(undefined, { ...parts, timeZone: "UTC" });
const dayText = (day) => dateText(day, { weekday: "short", month: "short", day: "numeric" });
export const seriesName = ({ camera, name, is_line: isLine }) => [camera, isLine ? `${name}, inward` : name].filter(Boolean).join(": ");

function bars(title, slots, measure) {
  const highest = Math.max(...slots.map(({ row }) => row?.[measure] ?? 0)), every = Math.ceil(slots.length / MOST_LABELS);
  const bar = ({ label, row }) => {
    const isPart = row?.watched_h < WHOLE_DAY_H, value = row ? (row[measure]?.toLocaleString() ?? "nobody") : "no footage";
    const text = `${label}: ${value}${isPart ? `, in ${row.watched_h} hours of footage` : ""}`;
    const classes = ["slot", !row && "gap", isPart && "part", measure === "visitors" && row?.is_unusual && "unusual"].filter(Boolean).join(" ");
    return h("div", { class: classes, title: text, role: "img", "aria-label": text }, h("i", { style: `height: ${(100 * (row?.[measure] ?? 0)) / (highest || 1)}%` }));
  };
  return h("figure", { key: title, class: "panel bars" }, h("h3", {}, title, h("span", { class: "note" }, ` up to ${highest.toLocaleString()}`)),
    h("div", { class: "slots" }, slots.map(bar)),
    h("div", { class: "labels" }, slots.map(({ short, label }, at) => h("span", {}, at % every === 0 && (short ?? label)))));
}

// `chosen` has the `series` by its name, and the `measure`.
export function countsView(all, chosen, onchange) {
  const series = all.find((one) => seriesName(one) === chosen.series) ?? all[0];
  const measure = !series.is_line && Object.hasOwn(MEASURES, chosen.measure) ? chosen.measure : "visitors";
  const byDay = new Map(series.days.map((row) => [Date.parse(row.day), row])), [first, last] = [Math.min(...byDay.keys()), Math.max(...byDay.keys())];
  const days = Array.from({ length: (last - first) / DAY_MS + 1 }, (_, at) => first + at * DAY_MS)
    .map((day) => ({ label: dayText(day), short: dateText(day, { month: "numeric", day: "numeric" }), row: byDay.get(day) }));
  const hours = Array.from({ length: 24 }, (_, hour) => ({ label: `${hour}:00`, row: series.hours.find((one) => one.hour === hour) }));
  // 5 January 1970 was a Monday.
  const weekdays = [1, 2, 3, 4, 5, 6, 7].map((day) => ({ label: dateText((day + 3) * DAY_MS, { weekday: "short" }), row: series.weekdays.find((one) => one.weekday === day) }));
  const unusual = series.days.filter((one) => one.is_unusual), mean = measure === "visitors" ? ", on average" : "";
  return [
    h("div", { class: "filters" },
      select("Place", seriesName(series), all.map((one) => [seriesName(one), seriesName(one)]), (name) => onchange({ ...chosen, series: name })),
      select("Measure", measure, Object.entries(MEASURES).slice(0, series.is_line ? 1 : 3), (next) => onchange({ ...chosen, measure: next })),
      h("span", { class: "legend" }, [["event", "unusual day"], ["part", "part of a day"], ["gap", "no footage"]].map(([name, text]) => [h("i", { class: `key ${name}` }), text]))),
    h("div", { class: "count-charts" }, bars("By day", days, measure), bars(`By hour${mean}`, hours, measure), bars(`By weekday${mean}`, weekdays, measure)),
    unusual.length > 0 && h("ul", { class: "unusual-days" }, unusual.map((one) =>
      h("li", {}, `${dayText(one.day)} was unusual: ${one.visitors.toLocaleString()} visitors, where days like it have about ${one.usual.toLocaleString()}.`))),
  ];
}
