// Camera health, and drawing zones, lines and floor points on a camera's picture.
import { $, html, query, request, session, svg, telling, toast } from "./dom.js";
import { stateOf } from "./live.js";

const KINDS = ["restricted", "loitering", "protected", "ignore", "area", "walkable", "road"];
const HINTS = {
  zone: "Click its corners in order, then Finish. Someone is inside when their feet are.",
  line: "Click its two ends. In is to the right of the way from the first to the second.",
  point: "Click a spot on the floor, then give its place in metres. Four or more calibrate the camera.",
};
let drawing, camera, size, tool = null, corners = [], dragged = null;

export async function open(name) {
  $("#edited").replaceChildren(...session.status.cameras.map((one) => html("option", { value: one.name }, one.name)));
  $("#edited").value = name || camera || session.status.cameras[0].name;
  $("#properties fieldset").disabled = session.role !== "admin";
  await load();
}

export function refresh() {
  const cells = (tag, values) => html("tr", {}, values.map((value) => html(tag, {}, value)));
  $("#health").replaceChildren(
    cells("th", ["Camera", "State", "Picture", "Frames a second", "Analysed", "Delay", "Dropped", "Connections", ""]),
    ...session.status.cameras.map((one) => cells("td", [
      one.name, stateOf(one), one.size?.join("×"), one.fps, one.analysed_fps, `${one.lag_s} s`, one.dropped_frames, one.connections, one.problem,
    ])));
  if (drawing && !size && session.status.cameras.find((one) => one.name === camera)?.size) {
    showPicture();  // The fields stay as they are, since someone may be typing.
    showHint();
  }
}

function showPicture() {
  size = session.status.cameras.find((one) => one.name === camera).size;
  if (size) $("#backdrop").src = `api/picture?${query({ camera, overlays: "false", at: Date.now() })}`;
  else $("#backdrop").removeAttribute("src");
}

function showHint() {
  $("#hint").textContent = size ? (HINTS[tool] ?? "Drag a corner to move it.") : "This camera has no picture to draw on now.";
}

async function load() {
  camera = $("#edited").value;
  drawing = await request("GET", `api/drawing?${query({ camera })}`);
  showPicture();
  Object.assign($("#sensitivity"), { value: drawing.alerts_per_day ?? "", placeholder: session.status.alerts_per_day });
  $("#refusal").textContent = "";
  use(null);
}

function use(name) {
  [tool, corners] = [size && name, []];
  showHint();
  $("#finish").hidden = tool !== "zone";
  drawShapes();
  drawEntries();
}

const inPixels = (group) => Object.entries(group).filter(([, rule]) => (rule.units ?? "pixels").toLowerCase() === "pixels");

function drawShapes() {
  if (!size) return $("#shapes").replaceChildren();
  const unit = size[0] / Math.max($("#shapes").clientWidth, 300);
  const handle = (point) => svg("circle", { cx: point[0], cy: point[1], r: 7 * unit, onpointerdown: () => (dragged = tool || session.role !== "admin" ? null : point) });
  const label = ([x, y], text) => svg("text", { x: x + 10 * unit, y: y - 10 * unit, "font-size": 14 * unit }, text);
  const shape = (tag, name, points) => [svg(tag, { points: points.join(" ") }), points.length ? label(points[0], name) : "", ...points.map(handle)];
  $("#shapes").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  $("#shapes").replaceChildren(
    ...inPixels(drawing.zones).flatMap(([name, zone]) => shape("polygon", name, zone.polygon)),
    ...inPixels(drawing.lines).flatMap(([name, line]) => shape("polyline", name, line.points)),
    ...drawing.image.flatMap((point, at) => [handle(point), label(point, at + 1)]),
    ...shape("polyline", "", corners));
}

function drawEntries() {
  const field = (text, attributes, change) => html("label", {}, text, html("input", { ...attributes, onchange: ({ target }) => change(target.value, target) }));
  const number = (text, value, change, required) =>
    field(text, { type: "number", step: "any", value, required }, (typed) => change(typed === "" ? undefined : Number(typed)));
  const choice = (text, values, rule, key, usual) => html("label", {}, text, html("select", { onchange: ({ target }) => (rule[key] = target.value) },
    values.map((value) => html("option", { selected: value === (rule[key] ?? usual).toLowerCase() }, value))));
  const entry = (fields, remove) => html("div", { class: "entry" }, fields, html("button", { type: "button", onclick: () => (remove(), use(null)) }, "Delete"));
  const rule = (group, name, fields) => entry([
    field("Name", { value: name, required: true }, (typed, input) => {
      if (!typed || Object.hasOwn(group, typed)) return (input.value = name);
      [group[typed], name] = [group[name], (delete group[name], typed)];
      drawShapes();
    }),
    ...fields,
    field("When", { value: [group[name].schedule ?? []].flat().join("; "), placeholder: "Mon-Fri 18:00-08:00" },
      (typed) => (group[name].schedule = typed.split(";").map((span) => span.trim()).filter(Boolean))),
  ], () => delete group[name]);
  $("#entries").replaceChildren(
    ...Object.entries(drawing.zones).map(([name, zone]) => rule(drawing.zones, name, [
      choice("Kind", KINDS, zone, "kind", "area"),
      number("Longest stay, s", zone.loiter_s, (value) => (zone.loiter_s = value)),
      number("Most people", zone.most_occupants, (value) => (zone.most_occupants = value)),
    ])),
    ...Object.entries(drawing.lines).map(([name, line]) => rule(drawing.lines, name, [choice("Alert", ["both", "in", "out", "none"], line, "alert", "both")])),
    ...drawing.world.map((place, at) => entry(
      ["x", "y"].map((axis, part) => number(`Point ${at + 1}: ${axis}, m`, place[part], (value) => (place[part] = value), true)),
      () => [drawing.image, drawing.world].forEach((points) => points.splice(at, 1)))));
}

function pointed({ clientX, clientY }) {
  const { left, top, width, height } = $("#shapes").getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height].map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * size[axis]));
}

function add(group, stem, rule) {
  let number = 1;
  while (`${stem}-${number}` in group) number++;
  group[`${stem}-${number}`] = rule;
  use(null);
}

$("#shapes").addEventListener("click", (click) => {
  if (!tool) return;
  corners.push(pointed(click));
  if (tool === "line" && corners.length === 2) return add(drawing.lines, "line", { points: corners });
  if (tool !== "point") return drawShapes();
  drawing.image.push(corners[0]);
  drawing.world.push([undefined, undefined]);
  use(null);
});
addEventListener("pointermove", (move) => dragged && (Object.assign(dragged, pointed(move)), drawShapes()));
addEventListener("pointerup", () => (dragged = null));
$("#backdrop").onload = ({ target }) => {
  $("#canvas").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  drawShapes();
};
$("#backdrop").onerror = () => (size = null);  // The camera was between two connections, so the next status tries again.
addEventListener("resize", () => drawing && drawShapes());
$("#finish").onclick = () => (corners.length > 2 ? add(drawing.zones, "zone", { kind: "restricted", polygon: corners }) : use(null));
for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => use(button.dataset.tool);
$("#edited").onchange = $("#revert").onclick = telling(load);
$("#properties").onsubmit = async (submit) => {
  submit.preventDefault();
  try {
    await request("PUT", `api/drawing?${query({ camera })}`, { ...drawing, size: size ?? drawing.size, alerts_per_day: Number($("#sensitivity").value) || null });
    await load();
    toast("Saved, and in force.");
  } catch (error) {
    $("#refusal").textContent = `Not saved: ${error.message}`;
  }
};
