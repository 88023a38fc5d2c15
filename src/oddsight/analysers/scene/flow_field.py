"""How fast each part of a view usually moves, by optical flow. It needs no tracks, so it serves in a dense crowd."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.observing import observed
from oddsight.analysers.scene.settings import FLOW
from oddsight.core.findings import RULE_SCORE, WORTH_NOTING
from oddsight.core.observations import Observation

_LOG_10 = np.log(10)


class FlowField:
    """Each cell learns the mean and the spread of its log speed, while something moves in it."""

    def __init__(self) -> None:
        self.totals = np.zeros((3, *FLOW.cells[::-1]))
        """For each cell: the seconds of motion, and the sums over them of the log speed and of its square."""
        self._before: TrackedFrame | None = None
        self._unlearned: deque[tuple[float, np.ndarray]] = deque()
        self._deviations: deque[tuple[float, np.ndarray]] = deque()
        self._reported_s = -np.inf

    def update(self, now: TrackedFrame) -> list[Observation]:
        before, self._before = self._before, now
        if before is None or not now.moving or now.t - before.t > FLOW.longest_step_s:
            self._deviations.clear()
            return []
        flow = now.flow_since(before)
        log_speeds = _log_speeds(flow)
        is_moving = np.isfinite(log_speeds)
        if is_moving.mean() > FLOW.shaken_share:
            return []
        seconds, usual, spread = self._usual()
        excess = np.where(seconds > FLOW.known_after_s, log_speeds - usual, np.nan)
        observations = self._surprise(now, np.nan_to_num(excess), spread)
        self._learn(now.t, (now.t - before.t) * is_moving * np.nan_to_num(log_speeds) ** np.arange(3)[:, None, None])
        return observations

    def _usual(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each cell and its neighbours: the seconds of motion, the mean log speed, and its spread."""
        seconds, sums, squares = (cv2.GaussianBlur(one, (0, 0), FLOW.blur_cells) for one in self.totals)
        usual = sums / np.maximum(seconds, 1e-9)
        deviations = np.maximum(squares - sums * usual, 0) + FLOW.prior_s * FLOW.prior_spread**2
        return seconds, usual, np.maximum(np.sqrt(deviations / (seconds + FLOW.prior_s)), FLOW.least_spread)

    def _learn(self, t: float, totals: np.ndarray) -> None:
        """After a delay, so that a surprise is not compared with its own beginning."""
        self._unlearned.append((t, totals))
        while self._unlearned[0][0] <= t - FLOW.delay_s:
            self.totals += self._unlearned.popleft()[1]
        self.totals *= FLOW.memory_s / np.maximum(self.totals[0], FLOW.memory_s)

    def _surprise(self, now: TrackedFrame, excess: np.ndarray, spread: np.ndarray) -> list[Observation]:
        """A cue for the place that has been the most unusual for a moment. What is that fast moves on by a cell."""
        recent = self._deviations
        recent.append((now.t, cv2.dilate(excess / spread, np.ones((3, 3), np.uint8))))
        while len(recent) > 2 and recent[1][0] <= now.t - FLOW.lasting_s:
            recent.popleft()
        if now.t - recent[0][0] < FLOW.lasting_s or now.t - self._reported_s < FLOW.report_every_s:
            return []
        lasting = np.min([deviations for _, deviations in recent], axis=0)
        deviation = float(lasting.max())
        score = min(max(deviation, 0) ** 2 / 2 / _LOG_10, RULE_SCORE)  # The tail of a normal distribution.
        if score <= WORTH_NOTING:
            return []
        self._reported_s = now.t
        is_near_peak = (lasting >= FLOW.region_share * deviation).astype(np.float32)
        heat = cv2.resize(lasting * is_near_peak, now.small.shape[::-1], interpolation=cv2.INTER_NEAREST)
        (cue,) = observed("unusual-motion", recent[0][0], now.t, crops.region_of(heat, now.frame.size), 0.0)
        ratio = float(np.exp((excess * is_near_peak).max()))
        known_s = float(self.totals[0].max())
        return [
            replace(
                cue,
                confirmed=known_s >= FLOW.alerts_after_s,
                signal="flow",
                score=score,
                measured=ratio,
                usual=1.0,
                unit="",
            )
        ]


def frame_surprises(times_s: np.ndarray, observations: Sequence[Observation], causal: bool) -> np.ndarray:
    """The least score of each frame, by its flow. A cue holds until the next is due."""
    surprises = np.zeros(len(times_s))
    for cue in (one for one in observations if one.signal == "flow"):
        first, last = np.searchsorted(times_s, [cue.end if causal else cue.start, cue.end + FLOW.report_every_s])
        surprises[first:last] = np.maximum(surprises[first:last], FLOW.frame_weight * cue.score)
    return surprises


def _log_speeds(flow: np.ndarray) -> np.ndarray:
    """Of each cell's moving pixels. NaN where few move."""
    speeds = cv2.magnitude(*cv2.split(flow))
    is_moving = (speeds > FLOW.moving_px_per_s).astype(np.float32)
    shares, means = (
        cv2.resize(one, FLOW.cells, interpolation=cv2.INTER_AREA) for one in (is_moving, speeds * is_moving)
    )
    return np.where(shares > FLOW.moving_share, np.log((means + 1e-6) / (shares + 1e-6)), np.nan)
