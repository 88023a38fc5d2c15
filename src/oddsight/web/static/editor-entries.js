// The editor's fields, beside the picture.
import { $, html } from "./dom.js";

const KINDS = ["restricted", "loitering", "protected", "ignore", "area", "walkable", "road"];

// `edited` is called when a value has changed, and `changed` when the fields themselves must.
export function drawEntries(drawing, { changed, edited }) {
  const field = (text, attributes, change, isWide) =>
    html("label", { class: isWide && "whole-row" }, text, html("input", { ...attributes, oninput: ({ target }) => (change(target.value, target), edited()) }));
  const number = (text, value, change, required) =>
    field(text, { type: "number", step: "any", value, required }, (typed) => change(typed === "" ? undefined : Number(typed)));
  const choice = (text, values, rule, key, usual) => html("label", {}, text, html("select", { onchange: ({ target }) => ((rule[key] = target.value), edited()) },
    values.map((value) => html("option", { selected: value === (rule[key] ?? usual).toLowerCase() }, value))));
  const button = (text, action) => html("button", { type: "button", class: "admin", onclick: () => (action(), changed()) }, text);
  const rule = (group, name, fields) => {
    const shape = group[name];
    const rename = (typed, input) => {
      typed = typed.trim();
      input.setCustomValidity(typed !== name && Object.hasOwn(group, typed) ? `Another is named ${typed} already.` : "");
      if (!typed || Object.hasOwn(group, typed)) return;
      const entries = Object.entries(group);
      for (const [key] of entries) delete group[key];
      for (const [key, value] of entries) group[key === name ? typed : key] = value;
      name = typed;
    };
    return html("div", { class: "entry" },
      field("Name", { value: name, required: true }, rename), fields,
      field("When", { value: [shape.schedule ?? []].flat().join("; "), placeholder: "Always. Or: Mon-Fri 18:00-08:00; weekends" },
        (typed) => (shape.schedule = typed.split(";").map((span) => span.trim()).filter(Boolean)), true),
      button("Delete", () => delete group[name]));
  };
  const swapSides = (line) => {
    if (line.inside) line.inside = line.inside.map((part, axis) => line.points[0][axis] + line.points[1][axis] - part);
    else line.points.reverse();
  };
  $("#entries").replaceChildren(
    ...Object.entries(drawing.zones).map(([name, zone]) => rule(drawing.zones, name, [
      choice("Kind", KINDS, zone, "kind", "area"),
      number("Longest stay, s", zone.loiter_s, (value) => (zone.loiter_s = value)),
      number("Most people", zone.most_occupants, (value) => (zone.most_occupants = value)),
    ])),
    ...Object.entries(drawing.lines).map(([name, line]) => rule(drawing.lines, name, [
      choice("Alert", ["both", "in", "out", "none"], line, "alert", "both"), button("Swap sides", () => swapSides(line)),
    ])),
    ...drawing.world.map((place, at) => html("div", { class: "entry" },
      ["x", "y"].map((axis, part) => number(`Point ${at + 1}: ${axis}, m`, place[part], (value) => (place[part] = value), true)),
      button("Delete", () => [drawing.image, drawing.world].forEach((points) => points.splice(at, 1))))));
}
