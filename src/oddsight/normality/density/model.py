"""The `density` model: a memory for each camera, and the scorers made from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddsight.core.errors import InputError, SettingError
from oddsight.core.findings import Scored
from oddsight.core.listener import Listener
from oddsight.core.tracks import Recording, Tracks, chunks, has_metres
from oddsight.learning.windows import STEP_S
from oddsight.normality import Lesson, Scorer, Validation
from oddsight.normality.density.judge import Judge, pooled
from oddsight.normality.density.postures import Postures
from oddsight.normality.density.samples import (
    BODY_HEIGHTS,
    METRES,
    PIXELS,
    POSED_SAMPLE,
    SAMPLE,
    Memory,
    Sampler,
    units_of,
)

_NEEDS = {BODY_HEIGHTS: ["x1", "y1", "x2", "y2"], METRES: ["x", "y"], PIXELS: ["u", "v"]}
_FIRST_LESSON_S = 5.0
_LONGEST_BETWEEN_LESSONS_S = 1800.0


class Density:
    def __init__(self, settings: dict[str, Any] | None = None, seed: int = 0, *, suspicious: bool = False) -> None:
        """A `suspicious` model scores the footage that it learns from."""
        if settings:
            raise SettingError(f"--set {next(iter(settings))}: the density method has no settings")
        self._seed, self._suspicious = seed, suspicious
        self._memories: dict[str, Memory] = {}
        self._judges: dict[str, Judge] = {}
        self._strangers: dict[str, Judge] = {}
        """By units, for cameras that were never seen."""

    def cameras(self) -> list[str]:
        return list(self._memories)

    def learn(self, recordings: Sequence[Recording], listener: Listener, validation: Validation | None = None) -> None:
        if validation:
            raise SettingError("the density method takes no --validation: it holds out parts of the input by itself")
        with listener.task("Learning", len(recordings)) as report:
            for done, recording in enumerate(recordings, start=1):
                memory = self._memory_for(recording)
                sampler = Sampler(
                    recording, memory.units, salt=0 if self._suspicious else memory.watched_s + self._seed
                )
                memory.add([kept(sampler.update(chunk, memory.sampled_share)) for chunk in chunks(recording.tracks)])
                for clip in recording.clips:
                    memory.watch(clip.wall_time(clip.frame_times_s[0]), clip.duration_s)
                report(done)
        self._judges.clear()
        self._strangers.clear()
        self.__dict__.pop("_postures", None)

    @cached_property
    def _postures(self) -> Postures:
        return Postures([memory.samples for memory in self._memories.values()], self._seed)

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        camera = recording.camera
        units = self._memory_for(recording).units if camera in self._memories else units_of(recording.tracks)
        if camera not in self._memories and units not in self._strangers:
            alike = [memory for memory in self._memories.values() if memory.units == units]
            self._strangers[units] = Judge(pooled(alike, units), self._postures, suspicious=False, placed=False)
        judge = self._judge(camera) if camera in self._memories else self._strangers[units]
        self._judges[camera] = judge
        return _Frozen(Sampler(recording, units), judge, alerts_per_day)

    def lesson(self, camera: str, alerts_per_day: float) -> Lesson:
        judge, memory = self._judge(camera), self._memories.get(camera, Memory(""))
        return Lesson(
            memory.watched_s, memory.passages, judge.threshold(alerts_per_day), judge.flow(), memory.units == METRES
        )

    def _judge(self, camera: str) -> Judge:
        if camera not in self._judges:
            self._judges[camera] = Judge(self._memories[camera], self._postures, suspicious=self._suspicious)
        return self._judges[camera]

    def _memory_for(self, recording: Recording) -> Memory:
        memory = self._memories.setdefault(recording.camera, Memory(units_of(recording.tracks)))
        if not len(memory.samples) and len(recording.tracks):  # Empty footage tells nothing of the units.
            memory.units = units_of(recording.tracks)
        columns = set(recording.tracks.columns) - (set() if has_metres(recording.tracks) else {"x"})
        if len(recording.tracks) and not set(_NEEDS[memory.units]) <= columns:
            raise InputError(
                f"clip {recording.clips[0].name}: camera {recording.camera} was learned in {memory.units}, which needs "
                f"the columns {', '.join(_NEEDS[memory.units])}{', or its --site' * (memory.units == METRES)}"
            )
        return memory

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        cameras = []
        arrays: dict[str, np.ndarray] = {}
        for index, (name, memory) in enumerate(self._memories.items()):
            cameras.append(
                {"name": name, "units": memory.units, "needs": _NEEDS[memory.units], "watched_s": memory.watched_s}
                | {"watched_by_hour_s": memory.watched_by_hour_s.tolist(), "sampled_share": memory.sampled_share}
            )
            arrays |= {f"{index}.{field}": memory.samples[field] for field in memory.samples.dtype.names or ()}
        return {"sample_period_s": STEP_S, "settings": {}, "seed": self._seed, "cameras": cameras}, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for index, camera in enumerate(facts["cameras"]):
            samples = np.empty(len(arrays[f"{index}.x"]), POSED_SAMPLE if f"{index}.posture" in arrays else SAMPLE)
            for field in samples.dtype.names or ():
                samples[field] = arrays[f"{index}.{field}"]
            self._memories[camera["name"]] = Memory(
                camera["units"], samples, camera["sampled_share"], camera["watched_s"],
                np.array(camera["watched_by_hour_s"]),
            )  # fmt: skip


def lesson_gap_s(watched_s: float) -> float:
    return float(np.clip(watched_s / 2, _FIRST_LESSON_S, _LONGEST_BETWEEN_LESSONS_S))


def kept(samples: np.ndarray) -> np.ndarray:
    return samples[samples["keep"]]


class _Frozen:
    def __init__(self, sampler: Sampler, judge: Judge, alerts_per_day: float) -> None:
        self._sampler, self._judge, self._alerts_per_day = sampler, judge, alerts_per_day

    def update(self, chunk: Tracks) -> Scored:
        return self._judge.score(self._sampler.update(chunk), self._alerts_per_day)


class LearningDensity(Density):
    """Starts from what is true of people anywhere, and learns from what it has scored: never from a later frame."""

    def __init__(self) -> None:
        super().__init__(suspicious=True)
        self._pupils: dict[str, _Pupil] = {}

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        memory = self._memory_for(recording)
        if recording.camera not in self._pupils:
            self._pupils[recording.camera] = _Pupil(memory, alerts_per_day)
        self._pupils[recording.camera].begin(recording)
        return self._pupils[recording.camera]

    def _judge(self, camera: str) -> Judge:
        return self._pupils[camera].judge


class _Pupil:
    """Refits whenever the watched time has grown by half. The times come from the data, so chunks do not matter."""

    def __init__(self, memory: Memory, alerts_per_day: float) -> None:
        self._memory, self._alerts_per_day = memory, alerts_per_day
        self.judge = Judge(memory, Postures([], 0), suspicious=True)
        self._unlearned: list[np.ndarray] = []
        self._unwatched: list[tuple[Any, float]] = []
        self._recording: Recording | None = None
        self._wait_s = _FIRST_LESSON_S

    def begin(self, recording: Recording) -> None:
        if self._recording is not None:
            self._pass_time_until(self._recording.start_s + self._recording.duration_s)
        self._recording, self._now_s = recording, recording.start_s
        self._sampler = Sampler(recording, self._memory.units)

    def update(self, chunk: Tracks) -> Scored:
        samples, t = self._sampler.update(chunk), chunk["t"].to_numpy()
        parts, first = [], 0
        while first < len(chunk):
            if t[first] >= self._now_s + self._wait_s:
                self._pass_time_until(t[first])
                self._refit()
            last = int(np.searchsorted(t, self._now_s + self._wait_s))
            parts.append(self.judge.score(samples[first:last], self._alerts_per_day))
            self._unlearned.append(kept(samples[first:last]))
            first = last
        return Scored.joined(parts)

    def _pass_time_until(self, t: float) -> None:
        assert self._recording is not None
        self._unwatched.append((self._recording.clips[0].wall_time(self._now_s), t - self._now_s))
        self._wait_s -= t - self._now_s
        self._now_s = t

    def _refit(self) -> None:
        for start, duration_s in self._unwatched:
            self._memory.watch(start, duration_s)
        self._memory.add(self._unlearned)
        self._unwatched, self._unlearned = [], []
        self.judge = Judge(self._memory, Postures([self._memory.samples], 0), suspicious=True)
        self._wait_s = lesson_gap_s(self._memory.watched_s)
