"""Draws people, trails and arrows on a stage. Colours are BGR."""

import cv2
import numpy as np

from oddsight.core.pose import BONES, joints_of
from oddsight.core.tracks import BOX, Tracks
from oddsight.report.stage import Stage, feet

INVOLVED, BYSTANDER = (60, 170, 255), (190, 175, 160)
_BLURRED_WIDTH_PX = 64


def draw_objects(canvas: np.ndarray, stage: Stage, rows: Tracks, colour: tuple[int, int, int], weight: int) -> None:
    if stage.on_plan or "x1" not in rows.columns:
        for point in stage.pixels(feet(rows, stage.on_plan)).tolist():
            cv2.circle(canvas, point, 3 * weight, colour, -1, cv2.LINE_AA)
        return
    for x1, y1, x2, y2 in stage.pixels(rows.select(BOX).to_numpy()).tolist():
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, 1 if "pose" in rows.columns else weight, cv2.LINE_AA)
    if "pose" in rows.columns:
        bones = joints_of(rows["pose"])[:, np.array(BONES)].reshape(-1, 2, 2)
        bones = bones[np.isfinite(bones).all(axis=(1, 2))]
        cv2.polylines(canvas, list(stage.pixels(bones)), False, colour, weight, cv2.LINE_AA)


def draw_trails(canvas: np.ndarray, stage: Stage, rows: Tracks) -> None:
    points, ids = feet(rows, stage.on_plan), rows["track"].to_numpy()
    known = np.isfinite(points).all(axis=1)
    trails = [stage.pixels(points[known & (ids == track)]) for track in np.unique(ids)]
    for colour, weight in (((20, 20, 20), 4), (INVOLVED, 2)):
        cv2.polylines(canvas, trails, False, colour, weight, cv2.LINE_AA)


def hide_people(canvas: np.ndarray, stage: Stage, rows: Tracks) -> np.ndarray:
    """Flatten the tracked people, then blur everything: the tracker may have missed someone."""
    for x1, y1, x2, y2 in stage.pixels(rows.select(BOX).to_numpy()).tolist():
        margin = (y2 - y1) // 8
        patch = canvas[max(y1 - margin, 0) : max(y2 + margin, 0), max(x1 - margin, 0) : max(x2 + margin, 0)]
        if patch.size:
            patch[:] = cv2.resize(cv2.resize(patch, (1, 3), interpolation=cv2.INTER_AREA), patch.shape[1::-1])
    shrink = _BLURRED_WIDTH_PX / max(stage.size)
    small = cv2.GaussianBlur(cv2.resize(canvas, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), (0, 0), 0.8)
    return cv2.resize(small, stage.size, interpolation=cv2.INTER_CUBIC)


def draw_flow(canvas: np.ndarray, stage: Stage, flow: np.ndarray) -> None:
    """`flow` is as in `Lesson`. The hue of an arrow tells its direction, and the length how busy it is."""
    for x, y, along_x, along_y, share in flow[np.argsort(flow[:, 4])]:
        way = np.array([along_x, along_y]) * np.sign(stage.scale)
        start = stage.pixels(np.array([x, y])) + 4 * way[::-1] * (-1, 1)  # Opposite streams lie side by side.
        ends = [np.round(start + side * way * (9 + 16 * share)).astype(int).tolist() for side in (-1, 1)]
        hue = np.array([[[np.degrees(np.arctan2(way[1], way[0])) % 360 / 2, 170, 255]]], np.uint8)
        colour = cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist()
        cv2.arrowedLine(canvas, ends[0], ends[1], colour, 2, cv2.LINE_AA, tipLength=0.3)
