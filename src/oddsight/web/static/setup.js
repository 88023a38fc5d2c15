// Adding, changing and removing cameras and destinations.
import { fillTable, query, request, session, telling, toast, typed } from "./api.js";
import { $, h, patch, sentence } from "./dom.js";
import { stateOf } from "./live.js";

const KINDS = { notify: "phone", webhooks: "webhook", mqtt: "broker" };
const KEPT = "Stays as it is";
const cameraForm = $("#camera-form"), destinationForm = $("#destination-form");
const tested = new Set();
let setup = { cameras: [], destinations: [] }, editedCamera, editedDestination, streams = [];

export async function open() {
  setup = await request("GET", "api/setup");
}

async function reload() {
  await open();
  await session.refresh();
}

const button = (text, action) => h("button", { type: "button", onclick: telling(action) }, text);
const remover = (what, path) => button("Remove", async () => confirm(`Remove ${what}?`) && (await request("DELETE", path), reload()));

export function refresh() {
  const healths = setup.cameras.map(({ name }) => session.status.cameras.find((one) => one.name === name));
  const problems = setup.destinations.map(({ name }) => session.status.destinations.find((one) => one.name.split("#")[0] === name && one.problem)?.problem);
  fillTable("#camera-list", setup.cameras.map((camera, at) => [
    [h("b", {}, camera.name), healths[at] && stateOf(healths[at]), h("p", { class: "note" }, camera.address), h("p", { class: "problem" }, healths[at]?.problem)],
    h("span", { class: "tools" }, button("Change", () => editCamera(camera)),
      remover(`${camera.name}, with its zones and lines`, `api/setup/cameras?${query({ camera: camera.name })}`)),
  ]), "None yet.");
  fillTable("#destination-list", setup.destinations.map((one, at) => [
    [h("b", {}, one.title), h("p", { class: problems[at] ? "problem" : "note" }, problems[at] ?? (tested.has(one.version) ? "The test was delivered." : KINDS[one.kind]))],
    h("span", { class: "tools" }, button("Send a test", () => sendTest(one)), button("Change", () => editDestination(one.kind, one)),
      remover(`this ${KINDS[one.kind]}`, `api/setup/destinations?${query({ version: one.version })}`)),
  ]), "Nowhere yet.");
  const step = (isDone, ...text) => h("li", { class: isDone && "done" }, text);
  patch($("#steps"),
    step(setup.cameras.length > 0, "Add a camera. It starts to learn what is normal at once."),
    step(setup.destinations.length > 0, "Add a phone, a webhook or an MQTT broker."),
    step(tested.size > 0, "Send a test."),
    step(false, "If you like, ", h("a", { href: "#cameras" }, "draw zones and lines"), ", and ", h("a", { href: "#settings" }, "change the first password"), "."));
}

async function sendTest(destination) {
  const results = Object.values(await request("POST", `api/setup/destinations/test?${query({ name: destination.name })}`));
  const failure = results.find((result) => result !== "delivered");
  if (failure) tested.delete(destination.version);
  else tested.add(destination.version);
  toast(failure ? `Not delivered: ${failure}.` : "Delivered.");
  await session.refresh();
}

function show(form, title, values) {
  form.reset();
  for (const [name, value] of Object.entries(values)) {
    const field = form.elements[name];
    if (field) field[field.type === "checkbox" ? "checked" : "value"] = value ?? "";
  }
  form.querySelector("h3").textContent = title;
  form.parentElement.showModal();
}

function editCamera(camera) {
  editedCamera = camera;
  cameraForm.elements.name.readOnly = Boolean(camera);
  cameraForm.elements.password.placeholder = camera?.user ? KEPT : "";
  $("#streams").hidden = true;
  patch($("#camera-result"));
  show(cameraForm, camera ? `Change ${camera.name}` : "Add a camera", camera ?? {});
}

function editDestination(kind, destination) {
  editedDestination = { kind, version: destination?.version };
  for (const part of destinationForm.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.includes(kind);
  const { url, secret, host } = destinationForm.elements;
  for (const field of [url, secret]) field.placeholder = destination ? KEPT : "";
  url.required = !destination && kind !== "mqtt";
  secret.required = !destination && kind === "webhooks";
  host.required = kind === "mqtt";
  $("#destination-result").textContent = "";
  show(destinationForm, `${destination ? "Change the" : "Add a"} ${KINDS[kind]}`, destination ?? {});
}

function typedCamera() {
  const { name, record, ...rest } = typed(cameraForm);
  return { ...rest, name: editedCamera?.name ?? (name.trim() || "new camera"), record: record || null };
}

const tell = (tone, ...content) => patch($("#camera-result"), h("div", { class: tone }, content));

// A second click would be a second login, and recorders count those.
const once = (waiting, action) => async (event) => {
  event.preventDefault();
  const buttons = cameraForm.querySelectorAll("button:not(.cancel)");
  for (const one of buttons) one.disabled = true;
  tell("note", waiting);
  await action().catch((error) => tell("problem", sentence(error.message)));
  for (const one of buttons) one.disabled = false;
};

async function findStreams() {
  const { address, user, password } = typed(cameraForm);
  streams = await request("POST", "api/setup/cameras/onvif", { host: address.replace(/^rtsps?:\/\/(.*@)?([^/:]+).*/i, "$2"), user, password });
  const choices = $("#streams select");
  patch(choices, ...streams.map((one) => h("option", {}, `${one.name}: ${one.width}×${one.height}, ${one.codec}`)));
  choices.selectedIndex = Math.max(streams.findIndex((one) => one.width >= 640), 0);
  choices.onchange();
  $("#streams").hidden = false;
  tell("note", `It has ${streams.length} stream${streams.length > 1 ? "s" : ""}. A small one is enough to watch.`);
}

// A recorder lists the streams of all its cameras, so only of two is the other known to show the same view.
$("#streams select").onchange = () => {
  const chosen = streams[$("#streams select").selectedIndex];
  cameraForm.elements.address.value = chosen.address;
  cameraForm.elements.record_address.value = streams.length === 2 && chosen.width < streams[1].width ? streams[1].address : "";
};

const isOnlyAHost = () => /^[^/]+$/.test(typed(cameraForm).address.trim());

async function tryCamera() {
  if (isOnlyAHost()) await findStreams();
  const { picture, size, problem, fingerprint } = await request("POST", "api/setup/cameras/test", typedCamera());
  if (picture) return tell("note", h("img", { src: `data:image/jpeg;base64,${picture}`, alt: "What the camera shows" }), `It works, at ${size.join("×")}.`);
  const trust = once("Connecting…", () => ((cameraForm.elements.certificate.value = fingerprint), tryCamera()));
  tell("problem", h("p", {}, sentence(problem)), fingerprint && h("button", { type: "button", onclick: trust }, "Trust this certificate"));
}

$("#add-camera").onclick = () => editCamera();
$("#find-streams").onclick = once("Asking the camera…", findStreams);
$("#try-camera").onclick = once("Connecting…", tryCamera);
cameraForm.onsubmit = once("Saving…", async () => {
  if (isOnlyAHost()) await findStreams();
  await request(editedCamera ? "PUT" : "POST", "api/setup/cameras", typedCamera());
  $("#camera-dialog").close();
  await reload();
});
for (const adder of document.querySelectorAll("[data-kind]")) adder.onclick = () => editDestination(adder.dataset.kind);
destinationForm.onsubmit = async (submit) => {
  submit.preventDefault();
  const { port, tls, ...rest } = typed(destinationForm);
  try {
    await request("POST", "api/setup/destinations", { ...rest, ...editedDestination, port: Number(port) || null, tls: Boolean(tls) });
    $("#destination-dialog").close();
    await reload();
  } catch (error) {
    $("#destination-result").textContent = `Not saved: ${error.message}.`;
  }
};
for (const form of [cameraForm, destinationForm]) {
  form.querySelector(".cancel").onclick = () => form.parentElement.close();
  form.parentElement.onclose = () => form.reset();  // No password stays in the page.
}
