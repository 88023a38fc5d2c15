// A field for a moment: a date and a time, or minutes and seconds where the footage has no date.
import { elapsed, fromLocalText, localText } from "./clock.js";
import { h } from "./dom.js";

export function timeField(label, time, dated, onchange) {
  const read = (text) => (dated ? fromLocalText(text) : text.split(":").reduce((total, part) => 60 * total + Number(part), 0));
  const kind = dated ? { type: "datetime-local", step: 1, min: "1980-01-01T00:00", max: "2199-12-31T23:59" } : { pattern: "(\\d+:){0,2}\\d+", placeholder: "0:00", size: 7 };
  return h("label", { key: `${label} ${dated}`, class: "inline" }, label, h("input", {
    ...kind, value: time == null ? "" : (dated ? localText : elapsed)(time).replace(/(T\d\d:\d\d):00$/, "$1"),
    onchange: ({ target }) => target.validity.valid && onchange(target.value ? read(target.value) : null),
  }));
}
