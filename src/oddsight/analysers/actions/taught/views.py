"""What a taught network is shown: which stretches of a clip, which part of the picture, and in what form."""

from itertools import count

import cv2
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions.activities import busiest_regions
from oddsight.analysers.actions.taught.settings import TEACHING, Teaching
from oddsight.analysers.frames import TrackedFrame, Window, dense_flow
from oddsight.core.pose import BONES
from oddsight.geometry import boxes
from oddsight.networks.recognisers import Encoders

_MARK_COLOUR = (0, 255, 0)


def stretches(duration_s: float, settings: Teaching) -> list[tuple[float, float]]:
    """The four samplings of Poirier 2023: end to end, overlapping, the whole video, or at doubling lengths."""
    found: list[tuple[float, float]] = []
    for span_s in (settings.span_s * 2**level for level in count()):
        if settings.sampling == "video" or span_s >= duration_s:
            return [*found, (0.0, duration_s)]
        stride_s = span_s / 2 if settings.sampling == "overlap" else span_s
        # A remainder under a quarter of a stride gets no window of its own.
        strides = int(np.ceil((duration_s - span_s) / stride_s - 0.25))
        starts_s = np.linspace(0, duration_s - span_s, strides + 1)
        found += [(start_s, start_s + span_s) for start_s in starts_s.tolist()]
        if settings.sampling != "dynamic-window":
            break
    return found


def regions(window: Window, crop: str) -> list[np.ndarray]:
    """Two views of the busiest spot, or each person, the most active first, or the whole scene."""
    size = window[0].frame.size
    if crop == "motion":
        return busiest_regions(window, crops.agitation(window))
    ids = np.concatenate([tracked.people.ids for tracked in window])
    if crop == "scene" or not len(ids):
        return [crops.whole(size)]
    corners = np.concatenate([tracked.people.boxes for tracked in window])
    by_person = (corners[ids == person] for person in set(ids))
    enclosing = [np.r_[own[:, :2].min(axis=0), own[:, 2:].max(axis=0)] for own in by_person]
    motion = crops.agitation(window)
    enclosing.sort(key=lambda box: -crops.cut(motion, box * motion.shape[1] / size[0]).max())
    return [crops.enlarged(box, TEACHING.person_context_ratios, size) for box in enclosing[: TEACHING.most_people]]


def shown(window: Window, region: np.ndarray, settings: Teaching, encoders: Encoders) -> np.ndarray:
    """RGB, of shape (frames, size, size, 3)."""
    tracked_frames, side_px = crops.evenly(window, settings.frames), settings.size_px
    rgb = crops.pictures(tracked_frames, region, (side_px, side_px))
    earlier = np.concatenate([rgb[1:2], rgb[:-1]])
    if settings.input == "difference":
        return np.abs(rgb.astype(np.int16) - earlier).astype(np.uint8)
    if settings.input == "flow":
        flows = np.stack([dense_flow(*pair) for pair in zip(earlier[..., 1].copy(), rgb[..., 1].copy(), strict=True)])
        parts = np.concatenate([flows, np.linalg.norm(flows, axis=3, keepdims=True)], axis=3)
        return np.clip(parts * TEACHING.flow_levels_per_side / side_px + (128, 128, 0), 0, 255).astype(np.uint8)
    if settings.input == "dino":
        network = encoders.attention.loaded
        maps = network.parts["attention"](crops.pictures(tracked_frames, region, (network.facts["side_px"],) * 2))[0]
        weights = np.stack([cv2.resize(np.sqrt(one / one.max()), (side_px, side_px)) for one in maps])
        return (rgb * weights[..., None]).astype(np.uint8)
    if settings.input != "rgb":
        for picture, tracked in zip(rgb, tracked_frames, strict=True):
            _mark_people(picture, tracked, region, settings)
    return rgb


def _mark_people(picture: np.ndarray, tracked: TrackedFrame, region: np.ndarray, settings: Teaching) -> None:
    """The serial mode of Poirier 2023, in which the detections are drawn on the picture."""
    scale = len(picture) / np.maximum(boxes.sizes(region), 1)
    corners = (tracked.people.boxes - boxes.both_corners(region[:2])) * boxes.both_corners(scale)
    inside = np.zeros(picture.shape[:2], np.uint8)
    for x1, y1, x2, y2 in corners.round().astype(int).tolist():
        cv2.rectangle(inside, (x1, y1), (x2, y2), 1, -1)
        if settings.input == "boxes":
            cv2.rectangle(picture, (x1, y1), (x2, y2), _MARK_COLOUR, 1)
    if settings.input == "skeletons":
        picture *= settings.background
        bones = ((tracked.people.joints - region[:2]) * scale)[:, np.array(BONES)].reshape(-1, 2, 2)
        cv2.polylines(
            picture, list(bones[np.isfinite(bones).all(axis=(1, 2))].astype(np.int32)), False, _MARK_COLOUR, 1
        )
    elif not settings.background or (settings.input == "masked" and inside.any()):
        picture *= inside[..., None]


def augmented(rgb: np.ndarray, copy: int, random: np.random.Generator) -> np.ndarray:
    """Mirrored every other time, turned, zoomed, tinted and sometimes noisy: the same way for all its frames."""
    side_px = rgb.shape[1]
    degrees = random.triangular(-TEACHING.most_rotation_degrees, 0, TEACHING.most_rotation_degrees)
    warp = cv2.getRotationMatrix2D((side_px / 2, side_px / 2), degrees, random.uniform(*TEACHING.zoom_ratios))
    clip = np.stack([cv2.warpAffine(one, warp, (side_px, side_px), borderMode=cv2.BORDER_REFLECT) for one in rgb])
    brightness = random.uniform(*TEACHING.brightness_ratios)
    clip = clip * (brightness * random.uniform(*TEACHING.tint_ratios, 3)).astype(np.float32)
    if random.random() < TEACHING.noisy_share:
        clip += random.standard_normal(clip.shape, np.float32) * random.uniform(0, TEACHING.most_noise_levels)
    if copy % 2:
        clip = clip[:, :, ::-1]
    return np.ascontiguousarray(np.clip(clip, 0, 255).astype(np.uint8))
