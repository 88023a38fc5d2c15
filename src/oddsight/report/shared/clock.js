// Times are seconds since 1970, shown in the site's zone. Footage with no date counts from 0.
export const DAY_S = 86400;
const DATED_FROM_S = 300_000_000;
const TICK_STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, DAY_S];
const formats = new Map();
let timeZone;

export function useZone(name) {
  timeZone = name;
  formats.clear();
}

export const isDated = (time) => time >= DATED_FROM_S;

function formatted(time, parts, locale) {
  const key = JSON.stringify([parts, locale]);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(locale, { ...parts, timeZone }));
  return formats.get(key).format(1000 * time);
}

export function elapsed(seconds) {
  const whole = Math.floor(Math.max(seconds, 0)), two = (part) => String(part % 60).padStart(2, "0"), minutes = Math.floor(whole / 60);
  return minutes >= 60 ? `${Math.floor(minutes / 60)}:${two(minutes)}:${two(whole)}` : `${minutes}:${two(whole)}`;
}

export const duration = (seconds) => (seconds < 90 ? `${Math.max(Math.round(seconds), 1)}\u00a0s` : seconds < 5400 ? `${Math.round(seconds / 60)}\u00a0min` : `${(seconds / 3600).toFixed(1)}\u00a0h`);
export const when = (time, parts = { dateStyle: "medium", timeStyle: "medium" }) => (isDated(time) ? formatted(time, parts) : elapsed(time));

// As a date field has it: 2026-03-01T23:38:00. Swedish is the locale that writes it so.
export const localText = (time) => formatted(Math.floor(time), { dateStyle: "short", timeStyle: "medium" }, "sv-SE").replace(" ", "T");
const offsetAt = (time) => Date.parse(`${localText(time)}Z`) / 1000 - Math.floor(time);
const fromWall = (wall) => wall - offsetAt(wall - offsetAt(wall));
export const fromLocalText = (text) => fromWall(Date.parse(`${text}Z`) / 1000);

// Round times between two others, each with its label.
export function ticks(since, until, most) {
  const wanted = (until - since) / most, dated = isDated(until);
  const step = TICK_STEPS_S.find((seconds) => seconds >= wanted) ?? Math.ceil(wanted / DAY_S) * DAY_S;
  const offset = dated ? offsetAt(since) : 0, found = [];
  for (let wall = Math.ceil((since + offset) / step) * step; wall - offset <= until; wall += step) {
    const time = dated && step >= 3600 ? fromWall(wall) : wall - offset;
    const parts = wall % DAY_S ? { timeStyle: step < 60 ? "medium" : "short" } : { month: "short", day: "numeric", year: step > 30 * DAY_S ? "numeric" : undefined };
    if (time >= 0) found.push([time, when(time, parts)]);
  }
  return found;
}
