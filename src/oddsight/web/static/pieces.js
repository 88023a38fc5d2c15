// Short videos that are ready to play, each with the `start` and the `end` of its time.
import { fetched, query } from "./api.js";

async function loaded(src, start, end, time) {
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto", src });
  const once = (name) => new Promise((resolve, reject) => {
    video.addEventListener(name, resolve, { once: true });
    video.addEventListener("error", () => reject(Object.assign(new Error("this browser cannot play it"), { isUnplayable: true })));
  });
  await once("loadedmetadata");
  video.currentTime = Math.max(time - start, 0);
  return { video, start, end: end ?? start + video.duration };
}

export const clipPiece = (src, start, time) => loaded(src, start, undefined, time);

export async function footagePiece(camera, time, lengthSeconds, speed, signal, converted = false) {
  const response = await fetched(`api/footage/video?${query({ camera, at_s: time, length_s: lengthSeconds, speed, converted })}`, { signal });
  const [start, end] = ["start", "end"].map((name) => Number(response.headers.get(`oddsight-${name}`)));
  const src = URL.createObjectURL(await response.blob());
  return loaded(src, start, end, time).catch((error) => {
    URL.revokeObjectURL(src);
    if (converted || !error.isUnplayable) throw error;
    return footagePiece(camera, time, lengthSeconds, speed, signal, true);
  });
}

export function release(piece) {
  if (!piece) return;
  URL.revokeObjectURL(piece.video.src);
  piece.video.onended = piece.video.onerror = null;
  piece.video.removeAttribute("src");
  piece.video.load();
}
