"""Decides when the detector runs."""

import numpy as np

from oddsight.detection.motion import MotionResult
from oddsight.detection.settings import DETECTION


class KeyFrames:
    """A key frame is due when a track is uncertain, or when there is motion that no track explains.

    Where the detector has lately found nothing in the motion, as in a tree in the wind, it runs less often.
    A token bucket limits the rate. A key frame that finds a newcomer, or a box gone astray, costs less, so fast
    traffic and crowds get several a second, and a scene that optical flow follows well gets about one.

    Some key frames are sweeps of the whole picture, which find whoever stands still. The first frame is one.
    """

    def __init__(self) -> None:
        self.last_s = -np.inf
        self._budget = DETECTION.key_frame_burst
        self._next_sweep_s, self._sweep_gap_s = -np.inf, DETECTION.first_sweep_gap_s
        self._found_empty_s = np.full((DETECTION.empty_motion_cells, DETECTION.empty_motion_cells), -np.inf)
        """For each cell of the picture, when the detector last found nothing in its motion."""

    def due(self, motion: MotionResult, tracked: np.ndarray, uncertainty: float) -> bool:
        """`uncertainty` is that of the least certain track. At 1 it needs the detector."""
        t = motion.frame.t
        waited_s = t - self.last_s
        if waited_s < DETECTION.min_key_frame_gap_s or self._budget_at(t) < 1:
            return False
        if uncertainty >= 1 or self.last_s == -np.inf:
            return True
        if waited_s < DETECTION.new_motion_gap_s:
            return False
        blobs = motion.motion_apart_from(tracked)
        if len(blobs) and waited_s >= DETECTION.empty_motion_gap_s:
            return True
        lately_empty = self._found_empty_s > t - DETECTION.empty_motion_memory_s
        return any(motion.patch(lately_empty, blob).mean() < DETECTION.empty_motion_share for blob in blobs)

    def is_sweep(self, motion: MotionResult) -> bool:
        can_wait = motion.is_overloaded and self.last_s > -np.inf
        return motion.frame.t >= self._next_sweep_s and not can_wait

    def record(self, motion: MotionResult, tracked: np.ndarray, was_needed: bool) -> None:
        """The detector has run on this frame, and `tracked` are the boxes of the tracks after it."""
        t = motion.frame.t
        self._budget = self._budget_at(t) - (DETECTION.needed_key_frame_cost if was_needed else 1)
        if self.is_sweep(motion):
            self._next_sweep_s = t + self._sweep_gap_s
            self._sweep_gap_s = min(3 * self._sweep_gap_s, DETECTION.longest_sweep_gap_s)
        self.last_s = t
        for blob in motion.motion_apart_from(tracked):
            motion.patch(self._found_empty_s, blob)[:] = t

    def _budget_at(self, t: float) -> float:
        return min(self._budget + DETECTION.key_frames_per_s * (t - self.last_s), DETECTION.key_frame_burst)
