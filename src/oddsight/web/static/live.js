// The grid. Each tile asks for its next picture once the last has come, so a slow link only lowers the rate.
import { link } from "./address.js";
import { BLANK, query, session } from "./api.js";
import { badge } from "./cards.js";
import { $, h, patch, words } from "./dom.js";

let enlarged = null;

export function stateOf(camera) {
  const learning = camera.state === "learning" ? ` ${Math.floor(100 * camera.learned)}%` : "";
  const tone = { watching: "good", learning: "info", connecting: "info", finished: "info" }[camera.state] ?? "critical";
  return h("span", {}, badge(tone, camera.state + learning), camera.overloaded && badge("warning", "overloaded"));
}

function picture(name) {
  const next = (image) => {
    const camera = session.status.cameras.find((one) => one.name === name);
    if (!image.isConnected) return;
    if (document.hidden || $("#live").hidden || !camera?.size) return setTimeout(next, 300, image);
    image.src = `api/picture?${query({ camera: name, at: Date.now() })}`;
  };
  return h("img", {
    alt: name, src: BLANK, onclick: () => ((enlarged = enlarged === name ? null : name), refresh()),
    onload: ({ target }) => setTimeout(next, Math.max(300, 60 * session.status.cameras.length), target), onerror: ({ target }) => (target.src = BLANK),
  });
}

function tile(camera) {
  const alerts = session.status.alerts.filter((one) => one.camera === camera.name), [alert] = alerts;
  const classes = ["card", alert && `alerting ${alert.severity}`, enlarged === camera.name && "large", (!camera.size || camera.state === "offline") && "stale"];
  return h("figure", { key: camera.name, class: classes.filter(Boolean).join(" ") }, picture(camera.name),
    alert && h("a", { class: "alert", href: link("events", alert.id) }, [...new Set(alerts.map((one) => words(one.kind)))].join(", ")),
    h("figcaption", {}, h("a", { href: link("playback", "", { camera: camera.name }), title: "Play it back" }, camera.name), stateOf(camera)));
}

export function refresh() {
  const { cameras } = session.status;
  patch($("#live"), cameras.map(tile), !cameras.length && h("p", { class: "calm" }, "There is no camera yet. An admin adds one under Set-up."));
}
