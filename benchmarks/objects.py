"""Objects pasted into calm clips and taken out of them, and the same clips with only the light changed."""

import tempfile
from collections import Counter
from pathlib import Path

import common
import cv2
import numpy as np

import oddsight
from oddsight.core.findings import OBJECT_KINDS
from oddsight.formats.video import Video
from oddsight.formats.video_out import write_video
from oddsight.geometry import boxes

RATE, REAL_S, LEFT_S, REMOVED_S = 5, 4, 7, 9
_LENGTHS_S = {"object-left": 46, "object-removed": 28, "light": 46}
LIGHTS = ("lamp", "shadow", "sunlight", "exposure")


def footage(clip):
    """Its first seconds, and the empty scene."""
    with Video(clip) as video:
        frames = [(frame.t, frame.bgr().copy()) for frame in video.frames_between(0, 20)]
    times_s = [t for t, _ in frames]
    picks = np.searchsorted(times_s, np.arange(0, min(REAL_S, times_s[-1]), 1 / RATE))
    some = [picture for _, picture in frames[:: len(frames) // 25 + 1]]
    return [frames[index][1] for index in picks], np.median(some, axis=0).astype(np.uint8)


def sprite(data, random):
    """The bag of `bag-left`, or a parcel or a bundle in two colours. Its shorter side has 20 to 45 px."""
    size = np.round(random.uniform(20, 45) * np.array([1, random.uniform(1, 1.4)])).astype(int)[
        :: random.choice([1, -1])
    ]
    kind, mask = random.integers(3), np.zeros((64, 64), np.uint8)
    if kind == 0:
        with Video(data / "field/incidents/bag-left.mp4") as video:
            picture = cv2.resize(next(video.frames_between(30, 31)).bgr()[138:182, 128:172], (64, 64))
        cv2.fillPoly(mask, [np.array([(2, 16), (40, 4), (60, 46), (22, 60)])], 1)
    else:
        picture = np.full((64, 64, 3), random.integers(15, 220, 3), np.uint8)
        cv2.line(picture, (0, int(random.integers(64))), (64, 32), random.integers(0, 255, 3).tolist(), 7)
        picture = (picture * np.linspace(1, 0.7, 64)[:, None, None]).astype(np.uint8)
        cv2.ellipse(mask, (32, 32), (31, 31), 0, 0, 360, 1, -1) if kind == 1 else mask.fill(1)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA), cv2.resize(mask.astype(np.float32), size)[..., None]


def relit(picture, light, random):
    """The gain at each pixel."""
    height, width = picture.shape[:2]
    centre, gain = random.uniform(0.2, 0.8, 2) * (width, height), np.zeros((height, width), np.float32)
    if light == "exposure":
        return np.full((height, width, 1), random.choice([0.45, 0.7, 1.5]))
    if light == "lamp":
        cv2.circle(gain, centre.astype(int), height // 6, 0.9, -1)
        return 1 + cv2.GaussianBlur(gain, (0, 0), height / 14)[..., None] * (0.7, 0.9, 1)
    corners = centre + random.uniform(0.1, 0.35, (4, 2)) * height * [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    cv2.fillPoly(gain, [corners.astype(int)], -0.5 if light == "shadow" else 0.6)
    return 1 + cv2.GaussianBlur(gain, (0, 0), 1.5)[..., None]


def edited(data, clip, change, random):
    """The pictures, and the object's box. After its first seconds the scene is empty, with a sensor's noise."""
    real, empty = footage(clip)
    box, changed = None, empty.astype(np.float32)
    if change in LIGHTS:
        changed *= relit(empty, change, random)
    else:
        picture, opacity = sprite(data, random)
        height, width = opacity.shape[:2]
        # The quietest of some places, since an object on or beside someone is rightly theirs.
        activity = cv2.blur(np.ptp(real, axis=0).max(axis=2).astype(np.float32), (3 * width, 3 * height))
        places = (random.uniform(0.1, 0.9, (8, 2)) * (np.array(empty.shape[1::-1]) - (width, height))).astype(int)
        x, y = places[activity[places[:, 1] + height // 2, places[:, 0] + width // 2].argmin()]
        box, patch = np.array([x, y, x + width, y + height]), np.s_[y : y + height, x : x + width]
        changed[patch] += opacity * (picture - changed[patch])
    if change == "object-removed":
        real = [one.copy() for one in real]
        for one in real:
            one[patch] = one[patch] * (1 - opacity) + picture * opacity
    first, then, at_s = (changed, empty, REMOVED_S) if change == "object-removed" else (empty, changed, LEFT_S)
    noise = random.normal(0, 2, (7, *empty.shape))
    first, then = (np.clip(one + noise, 0, 255).astype(np.uint8) for one in (first, then))
    count = RATE * _LENGTHS_S.get(change, _LENGTHS_S["light"])
    return real + [(first if at < RATE * at_s else then)[at % 7] for at in range(len(real), count)], box


def trials(data, seed):
    """Each calm clip in turn gets two of: an object left, an object removed, and a change of light."""
    for index, clip in enumerate(sorted((data / "field/calm").iterdir())):
        for turn, change in enumerate(("object-left", "object-removed", LIGHTS[index % len(LIGHTS)])):
            if (index + turn) % 3 != seed % 3:
                yield clip, change, *edited(data, clip, change, np.random.default_rng([seed, index, turn]))


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--seed", type=int, default=4, help="0 to 3 were used in development")
    options, counts = arguments.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for clip, change, pictures, box in trials(options.data, options.seed):
            video = Path(folder, f"{clip.stem}-{change}.mp4")
            write_video(video, ((at / RATE, picture) for at, picture in enumerate(pictures)), RATE, crf=23)
            events = oddsight.scan(video).events
            findings = [one for event in events for one in event.findings if one["kind"] in OBJECT_KINDS]
            hits = [
                one for one in findings if one["kind"] == change and boxes.iou(box[None], np.array([one["box"]])) > 0.2
            ]
            counts.update(
                objects=box is not None, found=bool(hits), lights=box is None, other=len(findings) - len(hits)
            )
            counts.update(in_light=len(events) * (box is None))
            common.row(clip.stem, change, "found" if hits else "", *(event.kind for event in events))
    common.row(*(f"{name} {count}" for name, count in counts.items()))
    common.held("pasted objects, share found", counts["found"] / counts["objects"])
    common.held("changes of light, events", counts["in_light"], is_error=True)


if __name__ == "__main__":
    common.run(main)
