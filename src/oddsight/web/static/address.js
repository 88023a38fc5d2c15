// The address holds the state: #tab/subject?name=value.
import { query } from "./api.js";

export function address() {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/s), [tab, ...rest] = path.split("/");
  return { tab, subject: decodeURIComponent(rest.join("/")), values: Object.fromEntries(new URLSearchParams(search)) };
}

export function link(tab, subject, values = {}) {
  const search = String(query(values));
  return `#${tab}${subject ? `/${encodeURIComponent(subject)}` : ""}${search && `?${search}`}`;
}

// With `isAStep`, Back returns to what was there.
export function setAddress(hash, isAStep) {
  if (hash !== location.hash) history[isAStep ? "pushState" : "replaceState"](null, "", hash);
}
