"""A frame with a one-metre grid, the marked points, and the zones and lines."""

from pathlib import Path

import cv2
import numpy as np

from oddsight.core.site import Camera
from oddsight.formats.pictures import read_picture, write_picture
from oddsight.geometry.camera_fit import TYPICAL_HEIGHT_M
from oddsight.geometry.ground import Ground
from oddsight.recording import drawing
from oddsight.recording.viewport import Viewport

_MOST_LINES = 150
_LEAST_GAP_PX = 3.0
_MOST_JPEG_ERROR = 12
_GRID_BGR = (255, 255, 255)
_POINT_BGR = (80, 80, 255)


def write_calibration_picture(path: Path, bgr: np.ndarray, ground: Ground, camera: Camera) -> None:
    size = bgr.shape[1], bgr.shape[0]
    viewport = Viewport(size, np.zeros(2), np.ones(2), on_plan=False)
    thickness = max(size[0] // 1200, 1)
    edges = [viewport.pixels(edge) for edge in grid_edges(ground, np.array(size))]
    with_grid = bgr.copy()
    cv2.polylines(with_grid, edges, False, _GRID_BGR, thickness, cv2.LINE_AA)
    canvas = cv2.addWeighted(with_grid, 0.65, bgr, 0.35, 0)
    drawing.draw_rules(canvas, viewport, camera, ground)
    points = zip(camera.ground.image or (), camera.ground.world or (), strict=True)
    for number, (pixel, place) in enumerate(points, start=1):
        # A circle where the user marked the point, and a line as tall as a person where the fit puts it.
        marked, fitted = viewport.pixels(np.array([pixel, ground.pixels(np.array([place]))[0]])).tolist()
        head = viewport.pixels(ground.pixels(np.array([place]), TYPICAL_HEIGHT_M))[0].tolist()
        cv2.line(canvas, fitted, head, _POINT_BGR, thickness, cv2.LINE_AA)
        cv2.circle(canvas, marked, 5 * thickness, _POINT_BGR, 2, cv2.LINE_AA)
        drawing.draw_label(canvas, str(number), (marked[0] + 8, marked[1] + 5))
    _draw_caption(canvas, ground.estimated)
    write_picture(path, canvas)


def _draw_caption(canvas: np.ndarray, estimated: bool) -> None:
    drawing.draw_label(canvas, "Squares of about 1 m" if estimated else "Squares of 1 m", (8, canvas.shape[0] - 10))


def is_calibration_picture(path: Path) -> bool:
    """Whether Oddsight wrote this file, as its caption shows."""
    if (picture := read_picture(path)) is None:
        return False
    for estimated in (False, True):
        caption = np.zeros_like(picture)
        _draw_caption(caption, estimated)
        drawn = caption.any(axis=2)
        if np.abs(picture[drawn].astype(int) - caption[drawn]).mean() < _MOST_JPEG_ERROR:
            return True
    return False


def grid_edges(ground: Ground, size: np.ndarray) -> np.ndarray:
    """The edges of the squares that are in view, and large enough to see."""
    lattice = np.stack(np.meshgrid(*[np.linspace(0, 1, 30)] * 2), axis=2).reshape(-1, 2)
    places = ground.floor(lattice * size)
    places = places[np.isfinite(places[:, 0])]
    if not len(places):
        return np.empty((0, 2, 2))
    axes = np.round(np.median(places, axis=0))[:, None] + np.arange(-_MOST_LINES // 2, _MOST_LINES // 2)
    pixels = ground.pixels(np.stack(np.meshgrid(*axes), axis=2).reshape(-1, 2)).reshape(_MOST_LINES, _MOST_LINES, 2)
    corner, along_x, along_y = (part.reshape(-1, 2) for part in (pixels[:-1, :-1], pixels[:-1, 1:], pixels[1:, :-1]))
    one, other = along_x - corner, along_y - corner
    area_px = np.abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0])
    gap_px = area_px / np.maximum(np.hypot(*one.T), np.hypot(*other.T))
    shown = (gap_px >= _LEAST_GAP_PX) & (np.abs(corner / size - 0.5) < 1.5).all(axis=1)
    return np.concatenate([np.stack([corner, end], axis=1)[shown] for end in (along_x, along_y)])
