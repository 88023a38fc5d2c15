// Drawing zones, lines and floor points on a camera's picture. Each camera's work stays until it is saved or reverted.
import { BLANK, query, request, session, telling, toast } from "./api.js";
import { $, html } from "./dom.js";
import { drawEntries } from "./editor-entries.js";
import { drawShapes, inPixels } from "./editor-shapes.js";

const HINTS = {
  zone: "Click its corners in order, then Finish. Someone is inside when their feet are.",
  line: "Click its two ends. An arrow then points to its in side.",
  point: "Click a spot on the floor, then give its place in metres. Four or more calibrate the camera.",
};
const NO_FLOOR = { grid: [], outlines: [], errors_m: [] };
const drafts = new Map();
let draft, hasPicture = false, dragged = null;

const isUnsaved = (one) => one.corners.length > 0 || JSON.stringify(one.drawing) !== one.saved;
const pictureSize = () => session.status.cameras.find((one) => one.name === draft.camera)?.size;

export async function open(name) {
  const names = session.status.cameras.map((one) => one.name);
  $("#editor").hidden = !names.length;
  $("#edited").replaceChildren(...names.map((one) => html("option", { value: one }, one)));
  $("#properties fieldset").disabled = session.role !== "admin";
  if (names.length) await choose([name, draft?.camera, names[0]].find((one) => names.includes(one)));
}

export function refresh() {
  if (!draft || hasPicture || !pictureSize()) return;
  showPicture();  // The fields stay as they are, since someone may be typing.
  redraw();
}

async function load(camera) {
  const { drawn_size: size, same_shape_share: sameShapeShare, ...drawing } = await request("GET", `api/drawing?${query({ camera })}`);
  drafts.set(camera, { camera, drawing, saved: JSON.stringify(drawing), size: drawing.size ?? size, sameShapeShare, tool: null, corners: [], floor: NO_FLOOR });
}

async function choose(camera) {
  $("#edited").value = camera;
  try {
    if (!drafts.has(camera) || !isUnsaved(drafts.get(camera))) await load(camera);
  } catch (error) {
    $("#edited").value = draft?.camera;  // What is on the page is still the other camera's.
    throw error;
  }
  if ($("#edited").value !== camera) return;
  draft = drafts.get(camera);
  Object.assign($("#sensitivity"), { value: draft.drawing.alerts_per_day ?? "", placeholder: session.status.alerts_per_day });
  refuse("");
  showPicture();
  changed();
}

function showPicture() {
  const size = pictureSize();
  hasPicture = Boolean(size);
  $("#backdrop").src = size ? `api/picture?${query({ camera: draft.camera, overlays: "false", at: Date.now() })}` : BLANK;
  draft.size ??= size;
  if (size && Math.abs((size[0] * draft.size[1]) / (size[1] * draft.size[0]) - 1) > draft.sameShapeShare) stretchTo(size);
}

// The picture has another shape than the one that was drawn on, so the old points are only a start.
function stretchTo(size) {
  const { zones, lines, image } = draft.drawing;
  const points = [
    ...inPixels(zones).flatMap(([, zone]) => [...zone.polygon, ...(zone.reached_from ?? [])]),
    ...inPixels(lines).flatMap(([, line]) => [...line.points, ...(line.inside ? [line.inside] : [])]),
    ...image,
  ];
  for (const point of points) for (const axis of [0, 1]) point[axis] = Math.round((point[axis] * size[axis]) / draft.size[axis]);
  draft.size = size;
  if (points.length) refuse("The picture has another shape now. Check where each shape lies, and save.");
}

function refuse(text, isConflict = false) {
  $("#refusal").textContent = text;
  $("#overwrite").hidden = !isConflict;
}

function redraw() {
  const grab = (point) => (dragged = draft.tool || session.role !== "admin" ? null : point);
  drawShapes(draft, grab);
  const usual = session.role === "admin" ? "Drag a corner to move it." : "";
  $("#hint").textContent = hasPicture ? (HINTS[draft.tool] ?? usual) : "This camera has no picture to draw on now.";
  $("#finish").hidden = draft.tool !== "zone";
  $("#unsaved").hidden = !isUnsaved(draft);
}

function changed() {
  redraw();
  drawEntries(draft.drawing, { changed, edited: () => (redraw(), showFloor()) });
  showFloor();
}

async function showFloor() {
  const mine = draft, { image, world } = mine.drawing, asked = (mine.asked = JSON.stringify([image, world]));
  const path = `api/drawing/floor?${query({ camera: mine.camera })}`;
  let floor = NO_FLOOR, note = "", isWrong = false;
  try {
    if (world.flat().some((value) => value == null) || (image.length && image.length < 4)) note = "The grid shows once four points have their metres.";
    else floor = await (session.role === "admin" ? request("POST", path, { version: null, image, world, size: mine.size }) : request("GET", path));
  } catch (error) {
    [note, isWrong] = [error.message, true];
  }
  if (mine !== draft || mine.asked !== asked) return;
  if (floor.camera_height_m != null) {
    const worst = Math.max(...floor.errors_m);
    const error = image.length > 4 ? `Point ${floor.errors_m.indexOf(worst) + 1} fits worst, by ${worst} m.` : "A fifth point would show how well they fit.";
    note = `The squares are 1 m wide, and the camera is ${floor.camera_height_m} m above the floor. ${image.length ? error : ""}`;
  }
  draft.floor = floor;
  Object.assign($("#floor"), { textContent: note, className: isWrong ? "problem" : "note" });
  redraw();
}

function use(tool) {
  Object.assign(draft, { tool: hasPicture ? tool : null, corners: [] });
  changed();
}

function add(group, stem, rule) {
  let number = 1;
  while (`${stem}-${number}` in group) number++;
  group[`${stem}-${number}`] = rule;
  use(null);
}

function finishZone() {
  if (draft.tool === "zone" && draft.corners.length > 2) add(draft.drawing.zones, "zone", { kind: "restricted", polygon: draft.corners });
}

function pointed({ clientX, clientY }) {
  const { left, top, width, height } = $("#shapes").getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height].map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * draft.size[axis]));
}

async function save(version) {
  finishZone();
  if (draft.corners.length) return refuse(`Not saved: the new ${draft.tool} needs more points.`);
  const { camera, drawing, size } = draft;
  try {
    await request("PUT", `api/drawing?${query({ camera })}`, { ...drawing, version, size, alerts_per_day: drawing.alerts_per_day ?? null });
  } catch (error) {
    return refuse(`Not saved: ${error.message}`, error.status === 409);
  }
  await load(camera);
  await choose($("#edited").value);
  toast("Saved, and in force.");
}

$("#shapes").addEventListener("click", (click) => {
  const { tool, corners, drawing } = draft;
  if (!tool) return;
  corners.push(pointed(click));
  if (tool === "line" && corners.length === 2) return add(drawing.lines, "line", { points: corners });
  if (tool !== "point") return redraw();
  drawing.image.push(corners[0]);
  drawing.world.push([null, null]);
  use(null);
});
addEventListener("pointermove", (move) => dragged && (Object.assign(dragged, pointed(move)), redraw()));
addEventListener("pointerup", () => dragged && ((dragged = null), showFloor()));
addEventListener("resize", () => draft && redraw());
addEventListener("beforeunload", (leaving) => [...drafts.values()].some(isUnsaved) && leaving.preventDefault());
$("#backdrop").onload = ({ target }) => {
  if (hasPicture) $("#canvas").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
  $("#canvas").classList.toggle("blank", !hasPicture);
  redraw();
};
$("#backdrop").onerror = ({ target }) => {  // The camera was between two connections, so the next status tries again.
  hasPicture = false;
  target.src = BLANK;
};
$("#finish").onclick = () => (finishZone(), use(null));
for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => (finishZone(), use(button.dataset.tool));
$("#sensitivity").oninput = ({ target }) => ((draft.drawing.alerts_per_day = Number(target.value) || undefined), redraw());
$("#edited").onchange = telling(({ target }) => choose(target.value));
$("#revert").onclick = telling(async () => (await load(draft.camera), choose(draft.camera)));
$("#overwrite").onclick = telling(() => save(null));
$("#properties").onsubmit = telling((submit) => (submit.preventDefault(), save(draft.drawing.version)));
