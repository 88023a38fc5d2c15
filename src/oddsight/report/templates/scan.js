"use strict";
const DAY_S = 86400, PLOT_TOP = 12, PLOT_BOTTOM = 128;
const timelines = JSON.parse(document.getElementById("timelines").textContent);
const cards = [...document.querySelectorAll(".card")];
const daySelect = document.getElementById("day"), kindSelect = document.getElementById("kind");

// A dated axis holds the site's own clock as if it were UTC.
const stamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
const elapsed = (seconds) => (seconds >= DAY_S ? `${Math.floor(seconds / 3600)} h` : stamp(seconds).slice(seconds >= 3600 ? 11 : 14));

function add(parent, name, attributes, text) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text ?? "";
  return parent.appendChild(element);
}

function span(timeline) {
  if (timeline.dated && daySelect.value) {
    const midnight = Date.parse(daySelect.value) / 1000;
    const today = timeline.covered.filter(([from, to]) => to > midnight && from < midnight + DAY_S);
    if (!today.length) return [midnight, midnight + DAY_S];
    return [Math.max(today[0][0], midnight), Math.min(today.at(-1)[1], midnight + DAY_S)];
  }
  return [timeline.covered[0][0], Math.max(timeline.covered.at(-1)[1], timeline.covered[0][0] + 1)];
}

function drawAxis(svg, timeline, start, end, x, width) {
  const steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, DAY_S];
  const wanted = ((end - start) * 100) / width;
  const step = steps.find((seconds) => seconds >= wanted) ?? Math.ceil(wanted / DAY_S) * DAY_S;
  let labels = [];
  if (!timeline.dated && timeline.clips.length > 1) {
    labels = timeline.clips.map(([from, , name]) => [from, name.slice(-14)]);
  } else {
    for (let at = Math.ceil(start / step) * step; at < end; at += step) {
      const clock = at % DAY_S ? stamp(at).slice(11, step < 60 ? 19 : 16) : stamp(at).slice(0, 10);
      labels.push([at, timeline.dated ? clock : elapsed(at)]);
    }
  }
  let freeFrom = 0;
  for (const [at, label] of labels) {
    if (x(at) < freeFrom || x(at) + 6 * label.length > width) continue;
    add(svg, "line", { class: "hatch", x1: x(at), x2: x(at), y1: PLOT_BOTTOM, y2: PLOT_BOTTOM + 16 });
    add(svg, "text", { x: x(at) + 4, y: PLOT_BOTTOM + 15 }, label);
    freeFrom = x(at) + 7 * label.length + 12;
  }
}

function describe(timeline, at) {
  if (!timeline.covered.some(([from, to]) => from <= at && at <= to)) {
    return `${timeline.dated ? stamp(at) + " · " : ""}no footage`;
  }
  const clip = timeline.clips.findLast(([from]) => from <= at);
  const peak = timeline.peaks.findLast(([bin]) => bin * timeline.binSeconds <= at);
  const parts = [timeline.dated && stamp(at), clip && `${clip[2]} at ${elapsed(at - clip[1])}`, peak && `score ${peak[1].toFixed(1)}`];
  return parts.filter(Boolean).join(" · ");
}

function choose(card) {
  for (const other of cards) {
    other.classList.toggle("chosen", other === card);
    other.querySelector("video")?.pause();
  }
  card.scrollIntoView({ behavior: "smooth", block: "nearest" });
  play(card.querySelector("video"));
}

// Controls would cover the thumbnail, so they come with the first play.
function play(video) {
  if (!video) return;
  video.controls = true;
  video.play().catch(() => {}); // A later click may interrupt the start.
}
for (const video of document.querySelectorAll("video")) {
  video.onclick = video.onkeydown = (event) => {
    if (video.controls || event.key === "Tab") return;
    event.preventDefault();
    play(video);
  };
}

function draw(section, index) {
  const timeline = timelines[index], svg = section.querySelector("svg"), width = svg.clientWidth;
  const [start, end] = span(timeline);
  const own = cards.filter((card) => !card.hidden && card.dataset.camera === section.dataset.camera);
  const top = Math.max(timeline.threshold * 1.3, ...timeline.peaks.map(([, score]) => score));
  const x = (at) => ((at - start) / (end - start)) * width;
  const y = (score) => PLOT_BOTTOM - Math.min(score / top, 1) * (PLOT_BOTTOM - PLOT_TOP);
  svg.replaceChildren();
  const hatch = add(svg, "pattern", { id: `gap-${index}`, width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" });
  add(hatch, "line", { class: "hatch", y2: 6, "stroke-width": 2 });
  add(svg, "rect", { width, height: PLOT_BOTTOM, fill: `url(#gap-${index})` });
  for (const [from, to] of timeline.covered) {
    if (to > start && from < end) add(svg, "rect", { class: "footage", x: x(from), width: Math.max(x(to) - x(from), 1), height: PLOT_BOTTOM });
  }
  const barWidth = Math.max(x(start + timeline.binSeconds), 1) + 0.4;
  const bars = timeline.peaks.map(([bin, score]) => `M${x(bin * timeline.binSeconds)} ${PLOT_BOTTOM}V${y(score) - 1}h${barWidth}V${PLOT_BOTTOM}z`);
  add(svg, "path", { class: "scores", d: bars.join("") });
  add(svg, "line", { class: "threshold", x2: width, y1: y(timeline.threshold), y2: y(timeline.threshold) });
  add(svg, "text", { x: 4, y: y(timeline.threshold) - 4 }, "threshold");
  drawAxis(svg, timeline, start, end, x, width);
  for (const card of own) {
    const dot = add(svg, "circle", { class: card.classList[1], cx: x(+card.dataset.at), cy: y(+card.dataset.score), r: 5.5 });
    add(dot, "title", {}, card.querySelector(".reason").textContent);
  }
  const cursor = add(svg, "line", { class: "cursor", x1: -9, x2: -9, y2: PLOT_BOTTOM, "pointer-events": "none" });
  const pointed = (event) => start + ((event.clientX - svg.getBoundingClientRect().left) / width) * (end - start);
  svg.onpointermove = (event) => {
    for (const side of ["x1", "x2"]) cursor.setAttribute(side, x(pointed(event)));
    section.querySelector(".readout").textContent = describe(timeline, pointed(event));
  };
  svg.onclick = (event) => {
    svg.onpointermove(event);
    const distance = (card) => Math.abs(card.dataset.at - pointed(event));
    if (own.length) choose(own.reduce((best, card) => (distance(card) < distance(best) ? card : best)));
  };
}

function refresh() {
  for (const card of cards) {
    card.hidden = !["", card.dataset.day].includes(daySelect.value) || !["", card.dataset.kind].includes(kindSelect.value);
  }
  const events = [...document.querySelectorAll("#events .card")];
  document.getElementById("no-match").hidden = !events.length || events.some((card) => !card.hidden);
  document.querySelectorAll(".camera").forEach(draw);
}

const days = new Set(cards.map((card) => card.dataset.day).filter(Boolean));
for (const [from, to] of timelines.filter((timeline) => timeline.dated).flatMap((timeline) => timeline.covered)) {
  for (let day = Math.floor(from / DAY_S); day * DAY_S < to; day++) days.add(stamp(day * DAY_S).slice(0, 10));
}
for (const day of [...days].sort()) daySelect.add(new Option(day));
daySelect.parentElement.hidden = !days.size;
daySelect.onchange = kindSelect.onchange = window.onresize = refresh;
refresh();
