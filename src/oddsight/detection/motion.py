"""The motion gate: a Gaussian-mixture background (Zivkovic 2004) that says where, if anywhere, something moves."""

from dataclasses import dataclass

import cv2
import numpy as np

from oddsight.core.frame import Frame, Size, scaled_to_area
from oddsight.detection.settings import DETECTION
from oddsight.geometry import boxes


@dataclass(frozen=True, slots=True)
class MotionResult:
    """What the gate found in one frame. Boxes are in source pixels; `grey` and `foreground` may be smaller."""

    frame: Frame
    grey: np.ndarray
    foreground: np.ndarray
    moving: bool
    scene_changed: bool
    is_late: bool = False
    """A live camera is catching up, and has a newer frame. Optical flow follows the tracks, and no network runs."""
    is_overloaded: bool = False
    """It is far behind, so what costs most and can wait does: sweeps, turned pictures, and most of recognition."""

    def foreground_share(self, box: np.ndarray) -> float:
        patch = self.patch(self.foreground, box)
        return cv2.countNonZero(patch) / patch.size

    def motion_apart_from(self, tracked: np.ndarray) -> np.ndarray:
        """Boxes around the motion that the given objects, with their limbs and shadows, do not explain."""
        if not self.moving:
            return np.empty((0, 4))
        unexplained = self.foreground.copy()
        for padded in tracked + boxes.heights(tracked)[:, None] * DETECTION.object_margins_heights:
            self.patch(unexplained, padded)[:] = 0
        return _blobs(unexplained, self.frame.size)

    def patch(self, picture: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The part of a picture of this frame, at any scale, that lies under a box. It is never empty."""
        height, width = picture.shape[:2]
        scale_x, scale_y = width / self.frame.size[0], height / self.frame.size[1]
        x1, y1, x2, y2 = box.tolist()
        left = min(max(round(x1 * scale_x), 0), width - 1)
        top = min(max(round(y1 * scale_y), 0), height - 1)
        right = max(round(x2 * scale_x), left + 1)
        bottom = max(round(y2 * scale_y), top + 1)
        return picture[top:bottom, left:right]


@dataclass(frozen=True, slots=True)
class SkippedFrame:
    """A frame that the gate did not analyse. It holds no pixels."""

    index: int
    t: float


class MotionGate:
    """Analyses more frames a second while something moves than while nothing does, and skips the rest."""

    def __init__(self, size: Size) -> None:
        area_px = size[0] * size[1]
        gate_area_px = np.clip(area_px / DETECTION.gate_area_divisor, *DETECTION.gate_area_range_px)
        self._flow_size = scaled_to_area(size, min(area_px, DETECTION.flow_area_px))
        self._gate_size = scaled_to_area(size, min(area_px, gate_area_px))
        self._analysed_s = -np.inf
        self._moved_s: float | None = None

    def update(self, frame: Frame) -> MotionResult | SkippedFrame:
        busy = self._moved_s is None or frame.t - self._moved_s < DETECTION.idle_after_s
        step_s = frame.t - self._analysed_s
        if step_s < (DETECTION.busy_step_s if busy else DETECTION.idle_step_s):
            return SkippedFrame(frame.index, frame.t)
        self._analysed_s = frame.t
        grey = frame.grey()
        if grey.shape[::-1] != self._flow_size:
            grey = cv2.resize(grey, self._flow_size, interpolation=cv2.INTER_LINEAR)
        small = cv2.resize(grey, self._gate_size, interpolation=cv2.INTER_AREA)
        if self._moved_s is None:
            self._moved_s = frame.t - DETECTION.idle_after_s / 2
            foreground = self._reset_background(small, frame.t)
            return MotionResult(frame, grey, foreground, moving=False, scene_changed=False)
        foreground = self._subtract_background(small, frame.t, step_s)
        scene_changed = cv2.countNonZero(foreground) > DETECTION.scene_change_share * foreground.size
        if scene_changed:
            foreground = self._reset_background(small, frame.t)
        moving = scene_changed or cv2.countNonZero(foreground) >= DETECTION.min_blob_area_px
        if moving:
            self._moved_s = frame.t
        return MotionResult(frame, grey, foreground, moving, scene_changed)

    def _reset_background(self, small: np.ndarray, t: float) -> np.ndarray:
        """Take this picture for the background, and return its foreground, which is empty."""
        self._background = cv2.createBackgroundSubtractorMOG2(
            varThreshold=DETECTION.foreground_threshold_variances, detectShadows=False
        )
        self._background.setNMixtures(DETECTION.background_gaussians)
        self._background.setVarMin(DETECTION.min_background_variance)
        self._background.apply(small, learningRate=1)
        self._reset_s = t
        self._usual_brightness = _brightness_samples(small)
        return np.zeros_like(small)

    def _subtract_background(self, small: np.ndarray, t: float, step_s: float) -> np.ndarray:
        growing_s = DETECTION.first_memory_s + DETECTION.memory_growth_s_per_s * (t - self._reset_s)
        memory_s = min(DETECTION.background_memory_s, growing_s)
        rate = min(step_s / memory_s, DETECTION.max_learning_share)
        # Clouds and auto-exposure scale the whole picture; undo that before comparing.
        brightness = _brightness_samples(small)
        ratios = self._usual_brightness / brightness
        middle = len(ratios) // 2
        gain = float(np.partition(ratios, middle)[middle])
        self._usual_brightness += rate * (brightness - self._usual_brightness)
        if abs(gain - 1) > DETECTION.min_gain_change_share:
            small = cv2.convertScaleAbs(small, alpha=gain)
        return cv2.medianBlur(self._background.apply(small, learningRate=rate), 3)


def _blobs(foreground: np.ndarray, size: Size) -> np.ndarray:
    """A box in source pixels around each connected part of the foreground."""
    if cv2.countNonZero(foreground) < DETECTION.min_blob_area_px:
        return np.empty((0, 4))
    outlines, _ = cv2.findContours(foreground, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    blobs = np.array([cv2.boundingRect(outline) for outline in outlines], float)
    widths, heights = blobs[:, 2], blobs[:, 3]
    blobs = blobs[(widths * heights >= DETECTION.min_blob_area_px) & (heights >= DETECTION.min_blob_height_px)]
    blobs[:, 2:] += blobs[:, :2]
    return blobs * boxes.both_corners(np.divide(size, foreground.shape[::-1]))


def _brightness_samples(small: np.ndarray) -> np.ndarray:
    """One pixel in a hundred. None is zero, so that they can be divided."""
    return small[4::10, 4::10].ravel() + np.float32(1)
