"""Compares pictures by their fine texture, which light and shadow leave as it is."""

from typing import Literal

import cv2
import numpy as np

from oddsight.analysers.scene.settings import BACKGROUND

Direction = Literal["appeared", "vanished", "altered"]
_LOGARITHM = np.log(np.arange(256, dtype=np.float32) + BACKGROUND.dark_offset_levels)
_CHANNEL_MEAN = np.full((1, 3), 1 / 3, np.float32)
_POOL_PX = (5, 5)
_MOST_COLOURS = 200


def texture_of(bgr: np.ndarray) -> np.ndarray:
    """A band-pass of the logarithm. A gain, or an even slope of light, does not change it."""
    fine = cv2.GaussianBlur(cv2.LUT(bgr, _LOGARITHM), (3, 3), 0)
    return cv2.subtract(fine, cv2.blur(fine, (7, 7)))


def energy(texture: np.ndarray) -> np.ndarray:
    return cv2.blur(cv2.transform(cv2.multiply(texture, texture), _CHANNEL_MEAN), _POOL_PX)


def noise_between(one: np.ndarray, other: np.ndarray) -> float:
    """The energy by which the textures of two pictures in a row differ where nothing has moved."""
    return float(np.median(energy(cv2.subtract(one[::4, ::4], other[::4, ::4]))))


def compared(one: np.ndarray, other: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Two masks: where the textures differ, and where either has any to compare."""
    difference, total = energy(cv2.subtract(one, other)), energy(one) + energy(other)
    floor = max(BACKGROUND.least_energy, BACKGROUND.noise_multiple * noise)
    return difference > np.maximum(BACKGROUND.changed_share * total, floor), total > BACKGROUND.least_energy


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float((one * other).sum() / np.sqrt((one * one).sum() * (other * other).sum() + 1e-12))


def is_shaken(before: np.ndarray, after: np.ndarray, corners: np.ndarray) -> bool:
    """Whether the box shows the same texture in both, give or take the sway of a camera on a pole."""
    reach = BACKGROUND.shake_px
    # Sway brings something new in at the picture's edge.
    x1, y1, x2, y2 = np.clip(corners, reach, np.tile(after.shape[1::-1], 2) - reach).tolist()
    around = before[y1 - reach : y2 + reach, x1 - reach : x2 + reach]
    best = cv2.matchTemplate(around, after[y1:y2, x1:x2], cv2.TM_CCORR_NORMED).max()
    return bool(best > BACKGROUND.same_correlation)


def is_lit_otherwise(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> bool:
    """A patch of sun or shadow has a new outline, and within it the old texture."""
    inside = _eroded(mask, 11)
    return bool(inside.sum() >= 25) and correlation(before[inside], after[inside]) > BACKGROUND.lit_texture_correlation


def shape_of(
    before_bgr: np.ndarray, after_bgr: np.ndarray, mask: np.ndarray, may_grow: np.ndarray
) -> np.ndarray | None:
    """All that differs in and next to the mask, beyond the gain of its surroundings. None if faint, thin or unbounded.

    Of a large shadow only the edge changes the texture, and on one side the difference goes on and on.
    """
    before, after = (cv2.GaussianBlur(bgr, (5, 5), 0) + np.float32(1) for bgr in (before_bgr, after_bgr))
    gain = np.median((after / before)[~mask], axis=0) if not mask.all() else 1
    contrast = np.abs(after - gain * before).max(axis=2)
    if np.count_nonzero(contrast[mask] > BACKGROUND.least_contrast_levels) < BACKGROUND.least_area_px:
        return None
    usual_contrast = np.median(contrast[mask & (contrast > BACKGROUND.least_contrast_levels)])
    differs = (contrast > BACKGROUND.outline_contrast_share * usual_contrast) & (may_grow | mask)
    labels = cv2.connectedComponents(differs.view(np.uint8))[1]
    shape = np.isin(labels, labels[differs & mask])
    # A tape or a cable that the wind has shifted is no object. A pale bag on a pale wall differs only in patches.
    if not _eroded(closed(shape), BACKGROUND.least_width_px).any():
        return None
    beyond = shape & ~mask
    border = np.concatenate([beyond[0], beyond[-1], beyond[:, 0], beyond[:, -1]])
    return shape if border.mean() <= BACKGROUND.unbounded_share else None


def is_burnt_out(before_bgr: np.ndarray, after_bgr: np.ndarray, shape: np.ndarray) -> bool:
    """Sunlight turns a pale surface white, and takes its texture with it."""
    one, other = (bgr.min(axis=2)[shape] for bgr in (before_bgr, after_bgr))
    is_burnt = (np.maximum(one, other) > BACKGROUND.white_level) & (np.minimum(one, other) > BACKGROUND.pale_level)
    return bool(is_burnt.mean() > BACKGROUND.burnt_share)


def direction_of(before_bgr: np.ndarray, after_bgr: np.ndarray, shape: np.ndarray) -> Direction:
    """An object has an edge all along the outline of the change, and colours that its surroundings lack."""
    evidence = BACKGROUND.outline_weight * (_share_sharper_after(before_bgr, after_bgr, shape) - 0.5)
    evidence += np.log(_colour_novelty(after_bgr, shape) / _colour_novelty(before_bgr, shape))
    if abs(evidence) < BACKGROUND.least_direction_evidence:
        return "altered"
    return "appeared" if evidence > 0 else "vanished"


def dilated(mask: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), np.ones((side_px, side_px), np.uint8)).view(bool)


def _eroded(mask: np.ndarray, side_px: int) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), np.ones((side_px, side_px), np.uint8), borderValue=0).view(bool)


def closed(mask: np.ndarray) -> np.ndarray:
    """With its narrow gaps filled."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)).view(bool)


def _colour_novelty(bgr: np.ndarray, shape: np.ndarray) -> float:
    """The mean distance, in levels, from a colour within the shape to the nearest in a ring around it."""
    inside, ring = bgr[shape], bgr[dilated(shape, 15) & ~dilated(shape, 5)]
    inside, ring = (some[:: len(some) // _MOST_COLOURS + 1].astype(int) for some in (inside, ring))
    distances = np.abs(inside[:, None] - ring).sum(axis=2).min(axis=1, initial=3 * 255)
    return float(distances.mean()) + BACKGROUND.colour_noise_levels


def _share_sharper_after(before_bgr: np.ndarray, after_bgr: np.ndarray, shape: np.ndarray) -> float:
    """Of the shape's outline. What an object hid runs on through it."""
    outlines = cv2.findContours(shape.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    columns, rows = np.concatenate(outlines)[:, 0].T
    filled = cv2.GaussianBlur(cv2.fillPoly(np.zeros(shape.shape, np.float32), outlines, 1), (0, 0), 2)
    normals = np.column_stack([slope[rows, columns] for slope in np.gradient(filled)])
    normals /= np.hypot(*normals.T)[:, None] + 1e-9

    def steps(picture: np.ndarray) -> np.ndarray:
        inner, outer = (
            np.round(np.column_stack([rows, columns]) + side * BACKGROUND.outline_reach_px * normals).astype(int)
            for side in (1, -1)
        )
        last = np.subtract(shape.shape, 1)
        return np.abs(picture[*inner.clip(0, last).T].astype(int) - picture[*outer.clip(0, last).T]).sum(axis=1)

    return float(np.mean(steps(after_bgr) > steps(before_bgr)))
