// Boxes, zones and lines over the footage.
import { query, request } from "./api.js";
import { h } from "./dom.js";

const WINDOW_S = 60, LONGEST_STEP_S = 2, LINGER_S = 0.3;
const STORED_WITHIN_S = 45, ASK_AGAIN_MS = 5000;

// Rows of a time, a track and a box, as lists by track.
export const byTrack = (rows, origin) => Map.groupBy(rows.map(([t, track, ...box]) => ({ t: origin + t, track, box })), (row) => row.track);

function boxAt(rows, time) {
  const index = rows.findLastIndex((row) => row.t <= time + 0.02), [before, after] = [rows[index], rows[index + 1]];
  if (!before) return null;
  if (!after || after.t - before.t > LONGEST_STEP_S) return time - before.t <= LINGER_S ? before.box : null;
  return before.box.map((edge, at) => edge + ((after.box[at] - edge) * Math.max(time - before.t, 0)) / (after.t - before.t));
}

export class Overlay {
  #known = null;
  #asking = null;

  constructor(onload) {
    this.onload = onload;
  }

  // What is known around that time. It asks for more as that runs out.
  #around(camera, time, speed) {
    const known = this.#known?.camera === camera ? this.#known : null;
    const isStale = known && known.askedMs / 1000 < time + STORED_WITHIN_S && Date.now() - known.askedMs > ASK_AGAIN_MS;
    if (!this.#asking && (!known || isStale || time < known.from || time > known.to - 3 * speed)) {
      const [from, to] = [time - LONGEST_STEP_S, time + WINDOW_S + 6 * speed], askedMs = Date.now();
      this.#asking = request("GET", `api/footage/overlay?${query({ camera, from_s: from, to_s: to })}`)
        .catch(() => ({ boxes: [], outlines: [] }))
        .then((found) => {
          [this.#known, this.#asking] = [{ ...found, tracks: byTrack(found.boxes, from), camera, from, to, askedMs }, null];
          this.onload();
        });
    }
    return known;
  }

  tracksAt(camera, time) {
    return [...(this.#around(camera, time, 1)?.tracks ?? [])].filter(([, rows]) => boxAt(rows, time)).map(([track]) => track);
  }

  // `own` has the `size` and `tracks` of a stored clip, which may outlast the camera's tracks.
  view({ camera, time, speed, own, marked = [], regions = [], onpick }) {
    const known = this.#around(camera, time, speed), size = known?.size ?? own?.size, drawn = known?.drawn_size ?? size;
    const placed = ([x1, y1, x2, y2], [width, height]) =>
      `left: ${(100 * x1) / width}%; top: ${(100 * y1) / height}%; width: ${(100 * (x2 - x1)) / width}%; height: ${(100 * (y2 - y1)) / height}%`;
    const tracks = new Map([...(known?.tracks ?? []), ...(own?.tracks ?? [])]);
    const boxes = [...tracks].map(([track, rows]) => [track, boxAt(rows, time)]).filter(([, box]) => box);
    const outlines = (drawn && known?.outlines) || [];
    return size && [
      h("svg", { viewBox: `0 0 ${drawn.join(" ")}`, preserveAspectRatio: "none" }, outlines.map(([, points]) => h("polyline", { points: points.join(" ") }))),
      outlines.map(([name, [[x, y]]]) => h("span", { class: "zone", style: placed([x, y, x, y], drawn) }, name)),
      boxes.map(([track, box]) => h("i", { key: track, class: `box${marked.includes(track) ? " warning" : ""}`, style: placed(box, size), onclick: onpick && (() => onpick(track)) }, h("b", {}, track))),
      regions.map((box) => h("i", { key: "region", class: "box critical", style: placed(box, size) })),
    ];
  }
}
