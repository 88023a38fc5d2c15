// What the editor draws over the picture.
import { $, h, patch } from "./dom.js";

export const inPixels = (group) => Object.entries(group).filter(([, rule]) => (rule.units ?? "pixels").toLowerCase() === "pixels");

// One pixel long, at a right angle to the line. Unless it names a point inside, in is to its right.
function inward({ points: [[x1, y1], [x2, y2]], inside }) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1, right = [(y1 - y2) / length, (x2 - x1) / length];
  const side = inside ? Math.sign((inside[0] - x1) * right[0] + (inside[1] - y1) * right[1]) : 1;
  return right.map((part) => part * side);
}

export function drawShapes({ drawing, size, corners, floor }, grab) {
  if (!size) return patch($("#shapes"));
  const unit = size[0] / Math.max($("#shapes").clientWidth, 300);
  const handle = (point) => h("circle", { cx: point[0], cy: point[1], r: 7 * unit, onpointerdown: () => grab(point) });
  const label = ([x, y], text) => h("text", { x: x + 10 * unit, y: y - 10 * unit, "font-size": 14 * unit }, text);
  const outline = (tag, name, points, attributes) => [h(tag, { points: points.join(" "), ...attributes }), points.length ? label(points[0], name) : ""];
  const shape = (tag, name, points) => [...outline(tag, name, points), ...points.map(handle)];
  const arrow = (line) => {
    const [across, down] = inward(line), [x, y] = [0, 1].map((axis) => (line.points[0][axis] + line.points[1][axis]) / 2);
    const at = (ahead, aside) => [x + unit * (ahead * across - aside * down), y + unit * (ahead * down + aside * across)];
    return [h("polyline", { class: "arrow", points: [at(0, 0), at(30, 0), at(21, 6), at(30, 0), at(21, -6)].join(" ") }), label(at(30, 0), "in")];
  };
  $("#shapes").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  patch($("#shapes"),
    h("path", { class: "floor", d: floor.grid.map(([from, to]) => `M${from}L${to}`).join("") }),
    ...floor.outlines.flatMap(([name, points]) => outline("polyline", `${name} (metres)`, points, { class: "metres" })),
    ...inPixels(drawing.zones).flatMap(([name, zone]) => shape("polygon", name, zone.polygon)),
    ...inPixels(drawing.lines).flatMap(([name, line]) => [...arrow(line), ...shape("polyline", name, line.points)]),
    ...drawing.image.flatMap((point, at) => [handle(point), label(point, at + 1)]),
    ...shape("polyline", "", corners));
}
