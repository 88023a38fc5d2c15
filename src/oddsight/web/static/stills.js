// The other cameras at the same moment. They take turns, so that many of them only lower the rate.
import { fetched, query } from "./api.js";
import { when } from "./clock.js";
import { $, h } from "./dom.js";

const SAME_MOMENT_S = 0.05, REST_MS = 150;
const shown = new Map();
let following = null, isFetching = false;

function isOnScreen(name) {
  const box = [...document.querySelectorAll(".still")].find((one) => one.dataset.camera === name)?.getBoundingClientRect();
  const frame = $(".stills")?.getBoundingClientRect();
  return box && box.bottom > frame.top && box.top < frame.bottom && box.right > frame.left && box.left < frame.right;
}

// The last answer has said how far the gap reaches. At its open end, more may be recorded.
const isInGap = ({ problem } = {}, time) => problem?.after_s != null && time > (problem.before_s ?? -Infinity) && time < problem.after_s - 2;

async function catchUp() {
  if (isFetching) return;
  isFetching = true;
  for (;;) {
    await new Promise((done) => setTimeout(done, REST_MS));
    const time = following.now(), behind = (name) => (isInGap(shown.get(name), time) ? 0 : Math.abs((shown.get(name)?.time ?? Infinity) - time));
    const [camera] = following.names.filter((name) => behind(name) > SAME_MOMENT_S && isOnScreen(name)).sort((one, other) => behind(other) - behind(one) || 0);
    if (camera === undefined) break;
    const found = await fetched(`api/footage/picture?${query({ camera, at_s: time })}`)
      .then(async (response) => ({ src: URL.createObjectURL(await response.blob()) }), (error) => ({ problem: error }));
    URL.revokeObjectURL(shown.get(camera)?.src);
    shown.set(camera, { ...found, time });
    following.onchange();
  }
  isFetching = false;
}

export function view(names, now, onchoose, onchange) {
  following = { names, now, onchange };
  catchUp();
  return h("div", { class: "stills", onscroll: catchUp }, names.map((name) => {
    const { src, time, problem } = shown.get(name) ?? {};
    const missing = problem && (problem.status === 404 && problem.message.startsWith(name) ? "No footage" : "Cannot be shown");
    return h("button", { key: name, class: "still card", "data-camera": name, title: problem?.message, onclick: () => onchoose(name) },
      src ? h("img", { src, alt: "" }) : h("span", { class: "missing" }, missing),
      h("span", { class: "caption" }, h("b", {}, name), src && when(time, { timeStyle: "medium" })));
  }));
}
