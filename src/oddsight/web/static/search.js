// Finding who was seen: by words, a picture, a track or a place. The address holds all of a search but its picture.
import { address, link, setAddress } from "./address.js";
import { BLANK, query, request, session, telling, toast } from "./api.js";
import { duration, isDated, when } from "./clock.js";
import { $, counted, h, patch, select, sentence } from "./dom.js";
import { timeField } from "./fields.js";
import * as journey from "./journey.js";
import { usualView } from "./playback.js";
import * as spot from "./spot.js";

const PAGE = 60, LARGEST_PAGE = 1000, LEAD_S = 1, PICTURE_SIDE_PX = 384;
const LABELS = ["person", "car", "bus", "truck", "bicycle", "motorcycle", "backpack", "handbag", "suitcase"];
const COLOURS = ["black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"];
const DIRECTIONS = [["left", "Going left"], ["right", "Going right"], ["up", "Going up"], ["down", "Going down"], ["still", "Staying"]];
let cameras = [], alerts = [], picture = null, typedText = null, depth = PAGE, asked = 0;
// The `results` and their `total`, or a `problem`; and the search that it is `of`.
let answer = null, isBusy = false;

const number = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : undefined);

function form() {
  const { text, like, camera, label, colour, direction, zone, area, since, until } = address().values;
  return { text, picture: picture ?? undefined, like: number(like), camera, label, colour, direction, zone, area: area?.split(",").map(Number), since_s: number(since), until_s: number(until) };
}

export async function open() {
  [cameras, alerts] = await Promise.all(["api/cameras", "api/saved-searches"].map((path) => request("GET", path)));
  [answer, typedText] = [null, null];
}

// Results stay as they are, so that nothing moves under the pointer, unless the index is still being built.
export const refresh = () => (isBusy || (answer && !(answer.indexed_share < 1)) ? null : ask());

async function ask() {
  const turn = ++asked, wanted = form();
  isBusy = true;
  render();
  const found = await request("POST", `api/search?limit=${depth}`, wanted).catch((error) => ({ problem: error.message, results: [] }));
  if (turn !== asked) return;
  [answer, isBusy] = [{ ...found, of: wanted }, false];
  render();
}

function narrow(changes) {
  setAddress(link("search", "", { ...address().values, text: typedText ?? address().values.text, ...changes }), true);
  [depth, typedText] = [PAGE, null];
  return ask();
}

const choosePicture = telling(async ({ target }) => {
  const [file] = target.files;
  target.value = "";
  const image = await createImageBitmap(file).catch(() => Promise.reject(new Error(`${file.name} is no picture that can be read. Give a JPEG or a PNG.`)));
  const scale = Math.min(PICTURE_SIDE_PX / Math.max(image.width, image.height), 1);
  const canvas = Object.assign(document.createElement("canvas"), { width: Math.ceil(image.width * scale), height: Math.ceil(image.height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  picture = canvas.toDataURL("image/jpeg", 0.92).split(",")[1];
  await narrow({ like: null });
});

const saveAlert = telling(async (result) => {
  const name = prompt("A new track that matches as well as this one will raise an event. Its name:", answer.of.text ?? "");
  if (!name?.trim()) return;
  await request("POST", "api/saved-searches", { name: name.trim(), search: answer.of, least_score: result.score ?? 0 });
  alerts = await request("GET", "api/saved-searches");
  toast("Saved.");
  render();
});

const removeAlert = telling(async ({ name }) => {
  await request("DELETE", `api/saved-searches?${query({ name })}`);
  alerts = alerts.filter((one) => one.name !== name);
  render();
});

function searchBar() {
  const values = address().values, dated = isDated(usualView(cameras)[1]);
  const all = (text, options) => [["", text], ...options.map((one) => (Array.isArray(one) ? one : [one, one]))];
  const choice = (label, name, options, more) => select(label, values[name], options, (value) => narrow({ [name]: value, ...more }));
  const zones = [...new Set(cameras.filter((one) => !values.camera || one.name === values.camera).flatMap((one) => one.zones))];
  const chip = (text, src, clear) => h("button", { key: text, type: "button", class: "chip", title: "Remove", onclick: clear }, h("img", { src, alt: "" }), `${text} ✕`);
  return h("form", { key: "bar", onsubmit: (submit) => (submit.preventDefault(), narrow({})) },
    h("div", { class: "tools search-words" },
      h("input", { type: "search", "aria-label": "Words", placeholder: "A person in a red jacket", maxlength: 300, value: typedText ?? values.text, oninput: ({ target }) => (typedText = target.value) }),
      h("button", { class: "primary" }, "Search"),
      h("button", { key: "upload", type: "button", onclick: () => $("#search-picture").click() }, "By a picture…"),
      h("input", { id: "search-picture", type: "file", accept: "image/*", hidden: true, onchange: choosePicture }),
      picture && chip("Like this picture", `data:image/jpeg;base64,${picture}`, () => ((picture = null), narrow({}))),
      values.like && chip("Like this track", cropOf({ id: number(values.like) }), () => narrow({ like: null }))),
    h("div", { class: "filters" },
      choice("Camera", "camera", all("All cameras", cameras.map((one) => one.name)), { area: null, zone: null }),
      choice("Class", "label", all("Any class", LABELS)), choice("Colour", "colour", all("Any colour", COLOURS)),
      choice("Direction", "direction", all("Any direction", DIRECTIONS)),
      zones.length > 0 && choice("Zone", "zone", all("Any zone", zones), { area: null }),
      timeField("From", number(values.since), dated, (since) => narrow({ since })), timeField("To", number(values.until), dated, (until) => narrow({ until }))));
}

const cropOf = ({ id }) => `api/sightings/${id}/crop`;

function card(result) {
  const { id, camera, label, start_s: start, end_s: end } = result, isAdmin = session.role === "admin", { like } = answer.of;
  const action = (text, onclick) => h("button", { key: text, onclick }, text);
  const compare = () => ((picture = typedText = null), journey.begin(result), narrow({ like: id, text: null, camera: null, zone: null, area: null, colour: null, direction: null }));
  return h("li", { key: id, class: "card sighting", "data-track": result.track },
    h("a", { href: link("playback", "", { camera, at: Math.max(start - LEAD_S, 0).toFixed(1), track: result.track }), title: "Play" },
      h("img", { src: cropOf(result), alt: `Play ${label || "track"} ${result.track}`, loading: "lazy", onerror: ({ target }) => (target.src = BLANK) })),
    h("p", { class: "note" }, h("b", {}, camera), ` ${label} ${result.track}`, h("br"), `${when(start, { dateStyle: "short", timeStyle: "medium" })} · ${duration(end - start)}`),
    h("div", { class: "tools" },
      result.colour && (like == null ? action("Find elsewhere", compare) : action(journey.has(result) ? "Not the same" : "Same person", () => (journey.toggle(result), render()))),
      isAdmin && session.is_live && result.colour && action("Alert…", () => saveAlert(result))));
}

function status() {
  if (!answer) return h("p", { class: "note" }, "Searching…");
  const { problem, total, indexed_share: share, of: { text, picture, like } } = answer, isRanked = text || picture || like != null;
  return [
    problem && h("p", { key: "problem", class: "problem", role: "alert" }, sentence(problem)),
    share < 1 && !problem && h("p", { key: "index", class: "note" }, h("progress", { value: share, "aria-label": "Indexing" }), " Indexing. More will come."),
    total != null && h("p", { id: "found", class: "note", role: "status" },
      isBusy && share === 1 ? "Searching…" : `${counted(total, "track")}${total > 1 ? `, the ${isRanked ? "best matches" : "latest"} first` : ""}.`),
  ];
}

function render() {
  if (address().tab !== "search") return;
  const wanted = form(), camera = cameras.find((one) => one.name === wanted.camera) ?? (cameras.length === 1 && cameras[0]);
  patch($("#search"), searchBar(),
    camera?.extent_s && spot.view(camera, wanted, (area) => narrow({ camera: camera.name, area: area?.join(","), zone: null }), render),
    journey.view(cropOf, render), status(),
    h("ol", { id: "results" }, answer?.results.map(card)),
    answer?.total > depth && depth < LARGEST_PAGE && h("button", { key: "more", onclick: () => ((depth = Math.min(depth + 2 * PAGE, LARGEST_PAGE)), ask()) }, "More"),
    alerts.length > 0 && h("div", { id: "saved", class: "panel" }, h("h3", {}, "Saved as alerts"), alerts.map((one) =>
      h("p", { key: one.name, class: "tools" }, one.name, h("span", { class: "note" }, `by ${one.user}`), h("button", { class: "admin", onclick: () => removeAlert(one) }, "Remove")))));
}
