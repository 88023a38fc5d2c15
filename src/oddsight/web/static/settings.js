// The alarm's switches, suppressions and users.
import { download, fillTable, request, session, telling, toast, typed } from "./api.js";
import { when } from "./clock.js";
import { $, h, words } from "./dom.js";

const acting = (action) => telling(async (event) => (event.preventDefault(), await action(event.target), await open(), await session.refresh()));
const remover = (text, path) => h("button", { class: "admin", onclick: acting(() => request("DELETE", path)) }, text);
let users = [];

async function putUser(name, role) {
  const { password } = await request("PUT", `api/users/${encodeURIComponent(name)}`, { role });
  $("#made").textContent = `The password of ${name} is ${password} and is shown only now.`;
}

export async function open() {
  $("#who").textContent = `Logged in as ${session.name} (${session.role})`;
  fillTable("#suppressions", (await request("GET", "api/suppressions")).map((one) => [
    h("a", { href: `#events/${one.event}` }, `${words(one.kind)} at ${one.camera}`),
    `${one.reviewer}, ${when(one.time_s)}`,
    1000 * one.expires_s > Date.now() ? `Until ${when(one.expires_s)}` : "Expired",
    `${one.suppressed} hidden`, remover("Undo", `api/suppressions/${one.event}`),
  ]), "None.");
  const log = session.role === "admin" ? await request("GET", "api/log") : [];
  fillTable("#log", log.map((one) => [when(one.time_s), one.user, one.action, JSON.stringify(one.detail).slice(1, -1)]), "None yet.");
  users = session.role === "admin" ? await request("GET", "api/users") : [];
  fillTable("#users", users.map((one) => [one.name, one.role, one.name !== session.name && h("span", { class: "tools" },
    h("button", { onclick: acting(() => confirm(`End the logins of ${one.name}, and make a new password?`) && putUser(one.name)) }, "Reset password"),
    remover("Remove", `api/users/${encodeURIComponent(one.name)}`))]));
}

export function refresh() {
  const { disarmed, destinations } = session.status;
  $("#armed").textContent = disarmed ? `Disarmed until ${when(disarmed.until_s)}. Fire and camera faults are still sent.` : "Armed.";
  fillTable("#destinations", destinations.map((one) => [one.name, `${one.waiting} waiting`, one.problem || "fine"]), "Alerts go nowhere yet. An admin adds a phone under Set-up.");
}

for (const button of document.querySelectorAll("[data-minutes]")) {
  button.onclick = acting(() => request("POST", "api/disarm", { minutes: Number(button.dataset.minutes) }));
}
$("#test").onclick = acting(async () => {
  toast(Object.entries(await request("POST", "api/test")).map((result) => result.join(": ")).join(". ") || "There is no destination.");
});
$("#new-user").onsubmit = acting(async (form) => {
  const name = typed(form).name.trim().toLowerCase();
  if (users.some((one) => one.name === name)) throw new Error(`There is a user named ${name} already.`);
  await putUser(name, typed(form).role);
});
$("#password").onsubmit = acting((form) => {
  const { again, ...passwords } = typed(form);
  if (again !== passwords.new) throw new Error("The two new passwords differ.");
  return request("POST", "api/password", passwords);
});
$("#log-out").onclick = acting(() => request("POST", "api/logout"));
$("#labelled").onclick = telling(() => download("api/labelled-clips", "labelled-clips.zip", "Cutting the clips…"));
