import { request } from "./api.js";
import { $ } from "./dom.js";

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await request("POST", "api/login", Object.fromEntries(new FormData(event.target)));
    location.reload();
  } catch (error) {
    $("#problem").textContent = error.message;
  }
});
// A link in an e-mail arrives without the strict cookie, though the browser may well have it.
request("GET", "api/me").then(() => location.reload(), () => {});
request("GET", "api/login").then((hint) => ($("#first").hidden = !hint.first_password), () => {});
