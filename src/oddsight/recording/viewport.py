"""The picture that things are drawn on: a camera's view, or a plan of the ground."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from oddsight.core.frame import Frame, Size
from oddsight.core.tracks import Tracks, feet

_LONGEST_SIDE_PX = 720
_BLANK, _TRACE = (40, 30, 24), (84, 70, 60)


@dataclass(frozen=True)
class Viewport:
    size: Size
    origin: np.ndarray
    scale: np.ndarray
    on_plan: bool

    @classmethod
    def of_view(cls, size: Size, pixel_aspect: float = 1.0, longest_side_px: int = _LONGEST_SIDE_PX) -> Self:
        canvas = _even(np.array([size[0] * pixel_aspect, size[1]]), longest_side_px)
        return cls(canvas, np.zeros(2), np.divide(canvas, size), on_plan=False)

    @classmethod
    def at_most(cls, frame: Frame, longest_side_px: int) -> Self:
        """At the frame's own size, unless that is larger."""
        own_px = max(round(frame.size[0] * frame.pixel_aspect), frame.size[1])
        return cls.of_view(frame.size, frame.pixel_aspect, min(own_px, longest_side_px))

    @classmethod
    def of_plan(cls, size: Size, top_left: tuple[float, float], bottom_right: tuple[float, float]) -> Self:
        canvas = _even(np.array(size))
        return cls(canvas, np.array(top_left), canvas / np.subtract(bottom_right, top_left), on_plan=True)

    @classmethod
    def around(cls, tracks: Tracks, on_plan: bool) -> Self:
        """For tracks with no picture. A plan has y upward."""
        points = feet(tracks, on_plan)
        if not on_plan and "y1" in tracks.columns:
            points = np.concatenate([points, tracks.select("x1", "y1").to_numpy()])
        points = points[np.isfinite(points).all(axis=1)]
        low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else (np.zeros(2), np.ones(2))
        extent = 1.1 * np.maximum(high - low, max(0.56 * float((high - low).max()), 4))
        canvas, way = _even(extent), np.array([1, -1 if on_plan else 1])
        return cls(canvas, (low + high - extent * way) / 2, canvas / extent * way, on_plan)

    def closer(self, tracks: Tracks) -> Self:
        """Centred on these tracks, and up to six times as close."""
        points = feet(tracks, self.on_plan)
        points = points[np.isfinite(points).all(axis=1)]
        if not len(points):
            return self
        size = _even(np.array([3, 2]))
        zoom = min(float((size / np.maximum(1.4 * np.ptp(points, axis=0) * np.abs(self.scale), 1e-9)).min()), 6)
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        return type(self)(size, middle - np.divide(size, 2 * zoom * self.scale), zoom * self.scale, self.on_plan)

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Canvas pixels of points in pairs along the last axis, kept within what OpenCV can draw."""
        placed = (points.reshape(-1, 2) - self.origin) * self.scale
        return np.clip(np.nan_to_num(placed), -1e4, 1e4).round().astype(np.int32).reshape(points.shape)

    def empty(self) -> np.ndarray:
        return np.full((self.size[1], self.size[0], 3), _BLANK, np.uint8)

    def blank(self, tracks: Tracks) -> np.ndarray:
        """No source pixels: only the footprints of these tracks."""
        canvas = self.empty()
        x, y = self.pixels(feet(tracks.gather_every(len(tracks) // 50_000 + 1), self.on_plan)).T
        inside = (x >= 0) & (y >= 0) & (x < self.size[0]) & (y < self.size[1])
        canvas[y[inside], x[inside]] = _TRACE
        return canvas

    def fitted(self, bgr: np.ndarray) -> np.ndarray:
        while bgr.shape[1] >= 2 * self.size[0]:
            bgr = cv2.resize(bgr, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        return cv2.resize(bgr, self.size, interpolation=cv2.INTER_LINEAR)


def _even(extent: np.ndarray, longest_side_px: int = _LONGEST_SIDE_PX) -> Size:
    width, height = np.maximum(np.round(extent / extent.max() * longest_side_px / 2), 8).astype(int) * 2
    return int(width), int(height)
