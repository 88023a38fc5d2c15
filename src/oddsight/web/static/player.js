// Plays a camera's footage from any moment, piece after piece, or an event's stored clip.
import { when } from "./clock.js";
import { h, html, patch, select, sentence } from "./dom.js";
import { Overlay } from "./overlay.js";
import { clipPiece, footagePiece, release } from "./pieces.js";

// The first piece is short, so that one that must be converted comes soon.
const FIRST_PIECE_S = 1.5, LONGEST_PIECE_S = 10, NEAR_NOW_S = 20, WAIT_FOR_MORE_MS = 2000;
const SPEEDS = [0.25, 0.5, 1, 2, 4, 8, 16];
let showsOverlay = localStorage.getItem("overlay") !== "off";

export class Player {
  element = html("div", { class: "player" });
  overlay = new Overlay(() => this.render());
  time = 0;
  speed = 1;
  isPlaying = false;
  // Its `camera`. For an event also the `span` that is repeated, and perhaps a stored `clip`.
  subject = null;
  // What its owner adds: `marked` tracks, `regionsAt`, `onpick`, `buttons`, and `ontime`.
  extras = {};
  #piece = null;
  #next = null;
  #wanted = null;
  #isLoading = false;
  #problem = null;
  #turn = 0;

  show(subject, time, isPlaying, snapSeconds) {
    if (subject?.camera !== this.subject?.camera || subject?.clip?.src !== this.subject?.clip?.src) this.#use(null);
    Object.assign(this, { subject, isPlaying });
    if (subject) return this.seek(time, snapSeconds);
    this.#forgetPlans();
    this.render();
  }

  // In a gap it goes to footage that is within `snapSeconds`.
  seek(time, snapSeconds = 0) {
    const piece = this.#piece;
    [this.time, this.#problem] = [time, null];
    if (piece && !this.#isLoading && time >= piece.start && time < piece.end) {
      piece.video.currentTime = time - piece.start;
      this.setPlaying(this.isPlaying);
    } else {
      this.#forgetPlans();
      piece?.video.pause();
      this.#wanted = { time, snapSeconds };
      this.#load();
    }
    this.render();
  }

  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    const video = this.#piece?.video;
    if (video && !this.#isLoading) {
      video.playbackRate = this.speed;
      if (!isPlaying) video.pause();
      else if (video.ended) this.#goOn();
      else video.play().catch(() => {});  // A seek may interrupt the start.
      if (isPlaying) this.#prefetch();
    }
    this.render();
  }

  setSpeed(speed) {
    this.speed = speed;
    if (!this.subject.clip) this.#use(null, { keepsPicture: true });  // A converted piece has frames for one speed.
    this.seek(this.time);
  }

  #forgetPlans() {
    this.#turn++;
    this.#next?.stop.abort();
    this.#next?.piece.then(release, () => {});
    this.#next = this.#wanted = null;
  }

  #fetch(time, lengthSeconds, signal) {
    const { camera, clip } = this.subject;
    if (clip) return clipPiece(clip.src, clip.start, time);
    return footagePiece(camera, time, lengthSeconds * Math.max(this.speed, 1), this.speed, signal);
  }

  // One request at a time, and then only the latest, so that dragging cannot flood the server.
  async #load() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    let piece = null;
    while (this.#wanted) {
      const { time, snapSeconds } = this.#wanted, subject = this.subject;
      this.#wanted = null;
      try {
        piece = await this.#fetch(time, FIRST_PIECE_S);
        if (subject?.camera === this.subject?.camera && subject.clip?.src === this.subject.clip?.src) this.#use({ ...piece, length: FIRST_PIECE_S });
        else release(piece);
      } catch (error) {
        const near = [error.after_s, error.before_s && error.before_s - 2].find((one) => one != null && Math.abs(one - time) <= snapSeconds);
        if (near != null) this.#wanted ??= { time: (this.time = near), snapSeconds: 0 };
        else if (!this.#wanted) this.#fail(error);
      }
    }
    this.#isLoading = false;
    this.setPlaying(this.isPlaying);
  }

  #fail(error) {
    this.#use(null);
    this.#problem = error;
  }

  #use(piece, { keepsPicture } = {}) {
    if (keepsPicture && this.#piece) return (this.#piece.end = this.#piece.start);
    release(this.#piece);
    this.#piece = piece;
    if (!piece) return;
    const { video } = piece;
    video.onended = () => this.#goOn();
    video.onerror = () => (this.#fail(new Error("this browser cannot play it")), this.render());
    const follow = () => {
      if (this.#piece !== piece) return;
      if (!this.#isLoading && !video.seeking) this.time = piece.start + video.currentTime;
      if (this.isPlaying && this.time > (this.subject.span?.[1] ?? Infinity)) this.seek(this.subject.span[0]);
      this.render();
      video.requestVideoFrameCallback(follow);
    };
    video.requestVideoFrameCallback(follow);
  }

  #prefetch() {
    const { end, length } = this.#piece;
    if (this.#next || this.subject.clip || end > (this.subject.span?.[1] ?? Infinity)) return;
    const stop = new AbortController(), longer = Math.min(2 * length, LONGEST_PIECE_S);
    this.#next = { stop, piece: this.#fetch(end, longer, stop.signal).then((piece) => ({ ...piece, length: longer })) };
    this.#next.piece.catch(() => {});  // It is told when its turn comes.
  }

  async #goOn() {
    const { end } = this.#piece, { span } = this.subject, turn = ++this.#turn;
    this.#prefetch();
    const next = this.#next;
    try {
      const piece = await next?.piece;
      if (turn !== this.#turn) return;
      if (!piece) return this.seek(Math.max(span[0], this.subject.clip?.start ?? -Infinity), span[1] - span[0]);
      this.#next = null;
      this.#use(piece);
      this.setPlaying(this.isPlaying);
    } catch (error) {
      if (turn !== this.#turn) return;
      this.#next = null;
      if (error.status === 404 && Math.abs(Date.now() / 1000 - end) < NEAR_NOW_S) {
        setTimeout(() => turn === this.#turn && this.isPlaying && this.#goOn(), WAIT_FOR_MORE_MS);
      } else if (span && error.status === 404) {
        this.seek(span[0], span[1] - span[0]);
      } else {
        this.time = end;
        this.#fail(error);
        this.render();
      }
    }
  }

  #message() {
    if (!this.#problem) return this.#isLoading && h("p", { key: "loading", class: "loading" }, "Loading…");
    const { message, after_s: after } = this.#problem;
    return h("div", { key: "problem", class: "message", role: "status" }, h("p", {}, message.startsWith(this.subject.camera) ? `${message}.` : sentence(message)),
      after != null && !this.subject.span && h("button", { onclick: () => this.seek(after) }, "Go to the next footage"));
  }

  #controls() {
    const { span, clip } = this.subject, piece = this.#piece;
    const [min, max] = clip && piece ? [piece.start, Math.min(piece.end, span[1])] : (span ?? []);
    const toggleOverlay = ({ target }) => (localStorage.setItem("overlay", (showsOverlay = target.checked) ? "on" : "off"), this.render());
    const fill = () => (document.fullscreenElement ? document.exitFullscreen() : this.element.requestFullscreen());
    return h("div", { key: "controls", class: "controls tools" },
      h("button", { key: "play", class: "play", onclick: () => this.setPlaying(!this.isPlaying) }, this.isPlaying ? "Pause" : "Play"),
      this.extras.buttons?.(),
      span && h("input", { type: "range", "aria-label": "Position", min, max, step: 0.1, value: this.time, oninput: ({ target }) => this.seek(Number(target.value), max - min), onpointerup: ({ target }) => target.blur() }),
      h("output", { class: "clock", "aria-live": "off" }, when(this.time, span && { timeStyle: "medium" })),
      select("Speed", this.speed, SPEEDS.map((one) => [one, `${one}×`]), (speed) => this.setSpeed(Number(speed))),
      h("label", { class: "inline" }, h("input", { type: "checkbox", checked: showsOverlay, onchange: toggleOverlay }), "Boxes and zones"),
      document.fullscreenEnabled && h("button", { key: "fill", onclick: fill }, "Full screen"));
  }

  render() {
    if (!this.subject) return patch(this.element);
    const { camera, clip } = this.subject, { time, speed } = this, { marked, regionsAt, onpick, ontime } = this.extras, video = this.#piece?.video;
    const overlay = video && showsOverlay && !this.#isLoading && this.overlay.view({ camera, time, speed, own: clip, marked, regions: regionsAt?.(time), onpick });
    patch(this.element,
      h("div", { class: "screen" }, video && h("div", { class: "frame", style: `--aspect: ${video.videoWidth / video.videoHeight}` }, video, overlay), this.#message()),
      this.#controls());
    ontime?.(time);
  }
}
