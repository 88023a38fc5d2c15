// A box drawn on a camera's picture: who passed through it, and when that spot changed.
import { link } from "./address.js";
import { finished, query, request } from "./api.js";
import { when } from "./clock.js";
import { h, sentence } from "./dom.js";

const LEAST_SIDE = 0.01, LEAD_S = 2;
let dragged = null, changes = null;

const still = (camera, time) => `api/footage/picture?${query({ camera, at_s: time })}`;
const outline = ([x1, y1, x2, y2]) => h("i", { class: "area", style: `left: ${100 * x1}%; top: ${100 * y1}%; width: ${100 * (x2 - x1)}%; height: ${100 * (y2 - y1)}%` });

function pointed(event) {
  const box = event.currentTarget.getBoundingClientRect(), within = (share) => Math.round(1000 * Math.min(Math.max(share, 0), 1)) / 1000;
  return [within((event.clientX - box.left) / box.width), within((event.clientY - box.top) / box.height)];
}
const between = ([x1, y1], [x2, y2]) => [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];

async function findChanges(key, camera, asked, render) {
  const own = (changes = { key, share: 0 });
  render();
  try {
    const { id } = await request("POST", `api/changes?${query({ camera })}`, asked);
    own.found = await finished(`api/changes/${id}`, "changes", (share) => ((own.share = share), render()));
  } catch (error) {
    own.problem = sentence(error.message);
  }
  render();
}

function changeList({ found, problem, share }, camera, area) {
  if (problem) return h("p", { class: "problem", role: "alert" }, problem);
  if (!found) return h("progress", { value: share, "aria-label": "Comparing" });
  const side = (name, time) => h("figure", {}, h("div", { class: "spot" }, h("img", { src: still(camera, time), alt: name }), outline(area)), h("figcaption", {}, `${name}, ${when(time)}`));
  return h("div", { id: "changes" }, !found.length && h("p", { class: "note" }, "It did not change and stay so."), found.map(({ before_s: before, after_s: after }) =>
    h("a", { class: "change", href: link("playback", "", { camera, at: Math.max(before - LEAD_S, 0).toFixed(1) }), title: "Play" }, side("Before", before), side("After", after))));
}

export function view({ name, extent_s: [first, last] }, { area, since_s: since, until_s: until }, onarea, render) {
  const asked = { area, since_s: since ?? first, until_s: until ?? last }, key = JSON.stringify([name, asked]), shown = dragged ? between(...dragged) : area;
  const drawing = {
    onpointerdown: (press) => (press.currentTarget.setPointerCapture(press.pointerId), (dragged = [pointed(press), pointed(press)])),
    onpointermove: (move) => dragged && ((dragged[1] = pointed(move)), render()),
    onpointerup(press) {
      const box = dragged && between(dragged[0], pointed(press));
      dragged = null;
      if (box) onarea(box[2] - box[0] > LEAST_SIDE && box[3] - box[1] > LEAST_SIDE ? box : null);
    },
  };
  return h("details", { key: `spot ${name}`, id: "spot", class: "panel", open: Boolean(area) || undefined },
    h("summary", {}, area ? "Only those whose feet passed through this box" : "Draw a box on the picture"),
    h("div", { class: "spot drawable", ...drawing }, h("img", { src: still(name, Math.max(last - 2, first)), alt: `The view of ${name}`, loading: "lazy", draggable: "false" }), shown && outline(shown)),
    area && h("p", { key: "tools", class: "tools" }, h("button", { onclick: () => findChanges(key, name, asked, render) }, "When did this change?"), h("button", { onclick: () => onarea(null) }, "Remove the box")),
    changes?.key === key && changeList(changes, name, area));
}
