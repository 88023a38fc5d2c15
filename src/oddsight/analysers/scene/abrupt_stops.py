"""Finds what has come fast and stopped dead. Trackers lose vehicles as they crash, so this goes by the pixels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene import texture
from oddsight.analysers.scene.recent_view import RecentView
from oddsight.analysers.scene.settings import COLLISIONS
from oddsight.geometry import boxes

_MOST_POINTS = 100


@dataclass(frozen=True)
class Stop:
    box: np.ndarray
    """In source pixels."""
    t: float
    """When it was last at speed."""
    lost_lengths_per_s: float
    """The speed that it lost within `COLLISIONS.braking_s`."""


class AbruptStops:
    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)

    def find(self, recent: RecentView, now: TrackedFrame) -> list[Stop]:
        stops, vehicles = [], now.objects.vehicles.boxes
        for corners, points in _arrivals(recent):
            box = corners / recent.scale
            # A part of a bus is measured by the bus.
            around = vehicles[boxes.covered(box[None], vehicles)[0] > COLLISIONS.part_share]
            length_px = max(boxes.sizes(box).max(), min(boxes.sizes(around).max(axis=1), default=0)) * recent.scale
            if braking := _hardest_braking(*self._way_here(recent, points), length_px):
                stops.append(Stop(box, *braking))
        return stops

    def _way_here(self, recent: RecentView, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Follow the points back together. For each step, latest first: its times, its shift, and the share of the
        points that were foreground."""
        times_s, shifts, shares = [], [], []
        for later, earlier in pairwise(reversed(recent.frames)):
            if later.flow_back is None:
                later.flow_back = self._flow.calc(later.grey, earlier.grey, None)
            columns, rows = np.clip(points.round().astype(int), 0, np.subtract(recent.size, 1)).T
            differences = later.grey[rows, columns].astype(int) - recent.usual[rows, columns]
            is_foreground = np.abs(differences) > COLLISIONS.foreground_levels
            flows = later.flow_back[rows, columns][is_foreground]
            shift = np.median(flows, axis=0) if len(flows) > 3 else np.zeros(2)
            points = points + shift
            times_s.append((earlier.t, later.t))
            shifts.append(shift)
            shares.append(is_foreground.mean())
        return np.array(times_s), np.array(shifts), np.array(shares)


def _arrivals(recent: RecentView) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The box, and some points, of each solid thing that is new in the last seconds and has stayed a moment."""
    usual, grey = recent.usual, recent.frames[-1].grey
    masks = [cv2.absdiff(one.grey, usual) > COLLISIONS.foreground_levels for one in recent.last(COLLISIONS.rest_s)]
    stayed = (np.sum(masks, axis=0, dtype=np.uint8) >= len(masks) - len(masks) // 8).view(np.uint8)
    stayed = cv2.morphologyEx(stayed, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    stayed = cv2.morphologyEx(stayed, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(stayed)
    for label, (x, y, width, height, area_px) in enumerate(stats[1:].tolist(), start=1):
        is_fitting = COLLISIONS.least_area_px <= area_px <= COLLISIONS.most_area_share * stayed.size
        if not is_fitting or min(width, height) < COLLISIONS.least_side_px:
            continue
        patch = np.s_[y : y + height, x : x + width]
        mask = (labels[patch] == label) & masks[-1][patch]
        was_there = cv2.absdiff(recent.frames[0].grey[patch], usual[patch])[mask] > COLLISIONS.foreground_levels
        if mask.sum() < area_px / 2 or was_there.mean() > COLLISIONS.was_there_share:
            continue
        before, after = texture.texture_of(usual[patch]), texture.texture_of(grey[patch])
        is_light = texture.correlation(before, after) > COLLISIONS.same_texture_correlation
        if not is_light and after.std() >= max(COLLISIONS.ghost_share * before.std(), COLLISIONS.least_texture):
            points = np.argwhere(mask)[:: area_px // _MOST_POINTS + 1, ::-1]
            yield np.array([x, y, x + width, y + height], float), points + np.array([x, y], float)


def _hardest_braking(
    times_s: np.ndarray, shifts: np.ndarray, foreground_shares: np.ndarray, length_px: float
) -> tuple[float, float] | None:
    """When, and how much speed was lost. None unless it is at rest now, and was held all the way back to then."""
    step_s = float(np.diff(times_s, axis=1).mean())
    smoothing, resting, braking = (
        max(round(span_s / step_s), 1) for span_s in (COLLISIONS.smoothing_s, COLLISIONS.rest_s, COLLISIONS.braking_s)
    )
    if len(shifts) < smoothing + braking:
        return None
    velocities = np.lib.stride_tricks.sliding_window_view(shifts / np.diff(times_s, axis=1), smoothing, axis=0)
    speeds = np.hypot(*velocities.mean(axis=2).T) / length_px
    is_held = np.minimum.accumulate(foreground_shares)[braking : len(speeds)] >= COLLISIONS.held_share
    losses = (speeds[braking:] - speeds[:-braking]) * is_held
    if speeds[: max(resting - smoothing + 1, 1)].mean() > COLLISIONS.resting_lengths_per_s:
        return None
    hardest = int(losses.argmax())
    is_abrupt = losses[hardest] >= COLLISIONS.least_lost_lengths_per_s
    return (float(times_s[hardest + braking, 0]), float(losses[hardest])) if is_abrupt else None
