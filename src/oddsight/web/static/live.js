// The grid. Each tile asks for its next picture once the last has come, so a slow link only lowers the rate.
import { $, BLANK, html, query, session } from "./dom.js";

const tiles = new Map();

export function stateOf(camera) {
  const learning = camera.state === "learning" ? ` ${Math.floor(100 * camera.learned)}%` : "";
  const tone = { watching: "good", learning: "info", connecting: "info", finished: "info" }[camera.state] ?? "critical";
  const overloaded = camera.overloaded && html("span", { class: "badge warning" }, `overloaded: ${camera.analysed_fps} fps`);
  return html("span", {}, html("span", { class: `badge ${tone}` }, camera.state + learning), overloaded);
}

function tile(name) {
  const picture = html("img", { alt: name });
  const figure = html("figure", { class: "card", onclick: () => figure.classList.toggle("large") }, picture, html("figcaption"));
  const next = () => {
    const camera = session.status.cameras.find((one) => one.name === name);
    if (!figure.isConnected) return;
    if (document.hidden || $("#live").hidden || !camera?.size) return setTimeout(next, 300);
    picture.src = `api/picture?${query({ camera: name, at: Date.now() })}`;
  };
  picture.onload = () => setTimeout(next, Math.max(300, 60 * tiles.size));
  picture.onerror = () => (picture.src = BLANK);
  picture.src = BLANK;
  $("#live").append(figure);
  return figure;
}

export function refresh() {
  $("#no-cameras").hidden = session.status.cameras.length > 0;
  for (const [name, figure] of tiles) {
    if (session.status.cameras.some((one) => one.name === name)) continue;
    figure.remove();
    tiles.delete(name);
  }
  for (const camera of session.status.cameras) {
    if (!tiles.has(camera.name)) tiles.set(camera.name, tile(camera.name));
    const figure = tiles.get(camera.name);
    figure.classList.toggle("stale", !camera.size || camera.state === "offline");
    figure.lastChild.replaceChildren(html("b", {}, camera.name), stateOf(camera));
  }
}
