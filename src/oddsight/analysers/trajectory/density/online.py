"""`density` that learns from what it has scored, for `scan --causal` and for a camera that runs for months."""

import threading
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from oddsight.analysers.trajectory import Scorer
from oddsight.analysers.trajectory.density.model import Density, kept
from oddsight.analysers.trajectory.density.paths import PathsSoFar, RowPaths
from oddsight.analysers.trajectory.density.postures import Postures
from oddsight.analysers.trajectory.density.samples import BODY_HEIGHTS, Memory, Sampler, objects_of, seed_of, units_of
from oddsight.analysers.trajectory.density.scorer import DensityScorer
from oddsight.analysers.trajectory.density.settings import ONLINE
from oddsight.core.findings import Scored
from oddsight.core.tracks import Clip, Recording, Tracks


def refit_gap_s(watched_s: float) -> float:
    return float(np.clip(ONLINE.refit_growth * watched_s, ONLINE.first_refit_s, ONLINE.longest_refit_gap_s))


def _next_refit_in_s(watched_s: float) -> float:
    """Half an hour adds little to weeks, and a refit of weeks is slow."""
    return max(refit_gap_s(watched_s), ONLINE.late_refit_growth * watched_s)


class OnlineModel(Density):
    """One view of one camera. It starts from what is true of people anywhere, and never uses a later frame.

    It refits at rows of the data, so the size of chunks changes nothing. One thread scores; any may ask for its state.
    """

    def __init__(self, camera: str, executor: Executor | None = None) -> None:
        """With an `executor`, a long refit runs there and holds up no alert."""
        super().__init__(suspicious=True)
        self._camera, self._executor, self._lock = camera, executor, threading.RLock()
        self._first_clip: str | None = None
        self._clip: Clip | None = None
        self._counted_s = self._seen_s = 0.0
        """Times in the present recording. What lies between them is watched, and is not in `_new_spans` yet."""
        self._unwanted = np.empty(0, np.uint64)
        self._start_from(Memory(""))

    def _start_from(self, memory: Memory) -> None:
        self.memories = {self._camera: memory}
        self._new_samples: list[np.ndarray] = []
        self._new_spans: list[tuple[datetime | None, float]] = []
        self._fitted: DensityScorer | None = None
        self._fitting: Future[DensityScorer] | None = None
        self._passages, self._refit_in_s = memory.passages, _next_refit_in_s(memory.watched_s)

    @property
    def _memory(self) -> Memory:
        return self.memories[self._camera]

    @property
    def watched_s(self) -> float:
        with self._lock:
            return self._memory.watched_s + sum(duration_s for _, duration_s in self._spans_until(self._seen_s))

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        watched_s = self.watched_s
        busy = min(watched_s / ONLINE.busy_learned_after_s, self._passages / ONLINE.busy_passages)
        return min(max(watched_s / ONLINE.learned_after_s, busy), 1.0)

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        units, clip = units_of(recording.tracks), recording.clips[0]
        with self._lock:
            self.skip_to(recording.start_s)
            self._clip = clip
            has_learned_boxes = self._memory.units == BODY_HEIGHTS and (self._passages or self._new_samples)
            if has_learned_boxes and "x1" in recording.tracks.columns:
                units = BODY_HEIGHTS  # What was learned before a calibration came is worth more than metres.
            if units != self._memory.units:  # Speeds no longer compare.
                self._start_from(Memory(units))
                self._first_clip = clip.name
        return _OnlineScorer(
            self, Sampler(recording, units, self._seed_of(clip.name)), PathsSoFar(units), alerts_per_day
        )

    def watch_until(self, t: float) -> None:
        """Time with nobody in view counts as watched, too."""
        with self._lock:
            self._seen_s = max(self._seen_s, t)

    def skip_to(self, t: float) -> None:
        """Go on at `t`. Whatever lies between was not watched."""
        with self._lock:
            self._count_until(self._seen_s)
            self._counted_s = self._seen_s = t

    def unlearn(self, tracks_by_clip: list[tuple[str, list[int]]]) -> None:
        """Leave these tracks out of what is normal, from the next row on."""
        objects = [objects_of(self._seed_of(clip), np.array(tracks, int)) for clip, tracks in tracks_by_clip]
        unwanted = np.concatenate([self._unwanted[:0], *objects])
        with self._lock:
            self._unwanted = unwanted
            if np.isin(self._memory.samples["object"], unwanted).any():
                self._refit_in_s = 0.0

    def score(self, samples: np.ndarray, paths: RowPaths, t: np.ndarray, alerts_per_day: float) -> Scored:
        parts, first = [], 0
        while first < len(samples):
            if t[first] >= self._counted_s + self._refit_in_s:
                self._refit(t[first])
            last = max(int(np.searchsorted(t, self._counted_s + self._refit_in_s)), first + 1)
            parts.append(self._scorer_for(self._camera).score(samples[first:last], paths[first:last], alerts_per_day))
            with self._lock:
                self._new_samples.append(kept(samples[first:last]))
            first = last
        return Scored.joined(parts)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """That of an ordinary `density` model, with all that it has seen so far."""
        model = Density()
        with self._lock:
            model.memories[self._camera] = self._updated_memory(self._spans_until(self._seen_s))
        facts, arrays = model.state()
        return facts | {"first_clip": self._first_clip}, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        super().restore(facts, arrays)
        self._first_clip = facts.get("first_clip")
        self._start_from(self._memory)

    def _scorer_for(self, camera: str) -> DensityScorer:
        if self._fitting and self._fitting.done():
            fitting, self._fitting = self._fitting, None
            self._fitted = fitting.result()
        self._fitted = self._fitted or _fit(self._memory)
        return self._fitted

    def _seed_of(self, clip: str) -> int:
        """A live clip is named for the time of day. That must not make a replay differ from a scan."""
        return 0 if clip == self._first_clip else seed_of(clip)

    def _spans_until(self, t: float) -> list[tuple[datetime | None, float]]:
        """The start and the length of each stretch that was watched since the last refit."""
        if self._clip is None or t <= self._counted_s:
            return self._new_spans
        return [*self._new_spans, (self._clip.wall_time(self._counted_s), t - self._counted_s)]

    def _count_until(self, t: float) -> None:
        self._new_spans = self._spans_until(t)
        self._refit_in_s -= max(t - self._counted_s, 0)
        self._counted_s = self._seen_s = t

    def _refit(self, t: float) -> None:
        with self._lock:
            self._count_until(t)
            memory = self.memories[self._camera] = self._updated_memory(self._new_spans)
            self._new_samples, self._new_spans = [], []
            self._passages, self._refit_in_s = memory.passages, _next_refit_in_s(memory.watched_s)
        if self._executor and self._fitted:
            self._fitting = self._executor.submit(_fit, memory)
            wait([self._fitting], ONLINE.refit_wait_s)
        else:
            self._fitted = _fit(memory)

    def _updated_memory(self, spans: list[tuple[datetime | None, float]]) -> Memory:
        """A new memory, since a scorer may still be reading the old one."""
        memory = _faded(self._memory, sum(duration_s for _, duration_s in spans))
        memory.add(self._new_samples)
        memory.samples = memory.samples[~np.isin(memory.samples["object"], self._unwanted)]
        for start, duration_s in spans:
            memory.watch(start, duration_s)
        return memory


def _faded(memory: Memory, duration_s: float) -> Memory:
    """Forget a random share of the objects, and the same share of the watched time."""
    share = float(np.exp(-duration_s / ONLINE.memory_s))
    objects = pl.Series(memory.samples["object"]).unique(maintain_order=True).to_numpy()
    forgotten = objects[np.random.default_rng(round(memory.watched_s)).random(len(objects)) > share]
    samples = memory.samples[~np.isin(memory.samples["object"], forgotten)]
    return Memory(
        memory.units, samples, memory.sampled_share, share * memory.watched_s, share * memory.watched_by_hour_s
    )


def _fit(memory: Memory) -> DensityScorer:
    return DensityScorer(memory, Postures([memory.samples], 0), suspicious=True)


@dataclass(frozen=True)
class _OnlineScorer:
    model: OnlineModel
    sampler: Sampler
    paths: PathsSoFar
    alerts_per_day: float

    def update(self, chunk: Tracks) -> Scored:
        samples, t = self.sampler.update(chunk), chunk["t"].to_numpy()
        return self.model.score(samples, self.paths.update(samples, t), t, self.alerts_per_day)
