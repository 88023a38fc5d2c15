"""A track as search knows it: when and where it went, and its best crops."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np
import polars as pl

from oddsight.core.frame import PERSON, Size
from oddsight.core.tracks import BOX, Tracks, body_heights, feet
from oddsight.geometry import boxes
from oddsight.retrieval.settings import SEARCH

DIRECTIONS = ("right", "up", "left", "down", "still")
PATH_POINTS, GRID = 32, 256


@dataclass(frozen=True)
class Sighting:
    """Times are on the time axis."""

    camera: str
    clip: str
    track: str
    label: str
    direction: str
    origin_s: float
    """Of its clip."""
    start_s: float
    end_s: float
    path: bytes
    """Its feet at even distances, each as the column and the row of a grid over the picture."""
    crops: Sequence[bytes] = field(default=(), repr=False)
    """As JPEG, the best first."""

    @classmethod
    def of(cls, camera: str, clip: str, origin_s: float, rows: Tracks, size: Size) -> Self | None:
        """`rows` are of one track. None for a thing that never moved, such as a parked car."""
        labels = (
            rows["label"].drop_nulls().cast(pl.String) if "label" in rows.columns else pl.Series([], dtype=pl.String)
        )
        label, points = labels.mode().sort()[0] if len(labels) else "", feet(rows)
        least_px = SEARCH.least_move_heights * np.median(body_heights(rows))
        if label not in (PERSON, "") and np.ptp(points, axis=0).max() < least_px:
            return None
        across, down = points[-1] - points[0]
        heading = round(np.arctan2(-down, across) / (np.pi / 2)) % 4
        direction = DIRECTIONS[heading if np.hypot(across, down) >= least_px else -1]
        way = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
        even = [np.interp(np.linspace(0, way[-1], PATH_POINTS), way, axis) for axis in (points / size).T]
        path = np.clip(GRID * np.column_stack(even), 0, GRID - 1).astype(np.uint8).tobytes()
        return cls(camera, clip, str(rows["track"][0]), label, direction, origin_s, rows["t"][0], rows["t"][-1], path)


def crop_qualities(rows: Tracks, size: Size) -> np.ndarray:
    """For the rows of one frame. A good crop is large, sure, whole, and has nobody else in it."""
    corners = rows.select(BOX).to_numpy().astype(float)
    overlaps = boxes.covered(corners, corners)
    np.fill_diagonal(overlaps, 0)
    is_cut_off = (corners[:, :2] < SEARCH.edge_px).any(axis=1) | (
        corners[:, 2:] > np.subtract(size, SEARCH.edge_px)
    ).any(axis=1)
    quality = np.sqrt(np.clip(boxes.sizes(corners).max(axis=1), 1, SEARCH.crop_side_px))
    quality *= (1 - 0.9 * overlaps.max(axis=1, initial=0)) * np.where(is_cut_off, SEARCH.cut_off_factor, 1)
    if "confidence" in rows.columns:
        quality *= 0.5 + rows["confidence"].fill_null(0).to_numpy()
    return quality


def crop_of(bgr: np.ndarray, box: Sequence[float], pixel_aspect: float = 1.0) -> np.ndarray:
    """With a small margin, and no larger than is kept."""
    corners = np.array(box, float)
    margin = SEARCH.crop_margin_share * boxes.sizes(corners).max()
    x1, y1, x2, y2 = boxes.clipped(corners + margin * np.array([-1, -1, 1, 1]), bgr.shape[1::-1]).round().astype(int)
    x1, y1 = min(x1, bgr.shape[1] - 1), min(y1, bgr.shape[0] - 1)
    crop = bgr[y1 : max(y2, y1 + 1), x1 : max(x2, x1 + 1)]
    extent = np.array([crop.shape[1] * pixel_aspect, crop.shape[0]])
    size = np.maximum(extent * min(SEARCH.crop_side_px / extent.max(), 1), 1).round().astype(int)
    return cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA)


class BestCrops[T]:
    """The few best of a track's crops, from different moments."""

    def __init__(self) -> None:
        self._kept: list[tuple[float, float, T]] = []

    def wants(self, t: float, quality: float) -> bool:
        rivals = [kept for kept, kept_s, _ in self._kept if abs(t - kept_s) < SEARCH.crops_apart_s]
        if not rivals and len(self._kept) == SEARCH.crops_per_track:
            rivals = [self._kept[-1][0]]
        return quality > SEARCH.better_crop_factor * max(rivals, default=0)

    def add(self, t: float, quality: float, crop: T) -> None:
        others = [one for one in self._kept if abs(t - one[1]) >= SEARCH.crops_apart_s]
        self._kept = sorted([*others, (quality, t, crop)], key=lambda one: -one[0])[: SEARCH.crops_per_track]

    def best_first(self) -> list[T]:
        return [crop for _, _, crop in self._kept]
