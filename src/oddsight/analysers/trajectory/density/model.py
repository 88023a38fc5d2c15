"""The `density` model: a memory for each camera, and the scorers made from it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from oddsight.analysers.trajectory import ModelSummary, Scorer, Validation
from oddsight.analysers.trajectory.density.paths import PathsSoFar
from oddsight.analysers.trajectory.density.postures import Postures
from oddsight.analysers.trajectory.density.samples import (
    BODY_HEIGHTS,
    METRES,
    PIXELS,
    POSED_SAMPLE,
    SAMPLE,
    UNSTORED,
    Memory,
    Sampler,
    seed_of,
    units_of,
)
from oddsight.analysers.trajectory.density.scorer import DensityScorer
from oddsight.core.errors import InputError, SettingError
from oddsight.core.findings import Scored
from oddsight.core.listener import Listener
from oddsight.core.tracks import Recording, Tracks, chunks, has_metres
from oddsight.learning.tuning import LEARNING

_NEEDED_COLUMNS = {BODY_HEIGHTS: ["x1", "y1", "x2", "y2"], METRES: ["x", "y"], PIXELS: ["u", "v"]}


class Density:
    def __init__(self, settings: dict[str, Any] | None = None, seed: int = 0, *, suspicious: bool = False) -> None:
        """A `suspicious` model scores the footage that it learns from, so it expects anomalies there."""
        if settings:
            raise SettingError(f"--set {next(iter(settings))}: the density method has no settings")
        self._seed, self._suspicious = seed, suspicious
        self.memories: dict[str, Memory] = {}
        self._scorers: dict[str, DensityScorer] = {}
        self._pooled_scorers: dict[str, DensityScorer] = {}
        """By units, for cameras that were never seen."""

    def cameras(self) -> list[str]:
        return list(self.memories)

    def learn(self, recordings: Sequence[Recording], listener: Listener, validation: Validation | None = None) -> None:
        if validation:
            raise SettingError("the density method takes no --validation: it holds out parts of the input by itself")
        with listener.task("Learning", len(recordings)) as report:
            for done, recording in enumerate(recordings, start=1):
                memory = self._memory_for(recording)
                salt = 0 if self._suspicious else memory.watched_s + self._seed
                sampler = Sampler(recording, memory.units, seed_of(recording.clips[0].name, salt))
                memory.add([kept(sampler.update(chunk, memory.sampled_share)) for chunk in chunks(recording.tracks)])
                for clip in recording.clips:
                    memory.watch(clip.wall_time(clip.frame_times_s[0]), clip.duration_s)
                report(done)
        self._scorers.clear()
        self._pooled_scorers.clear()
        self.__dict__.pop("_postures", None)

    @cached_property
    def _postures(self) -> Postures:
        return Postures([memory.samples for memory in self.memories.values()], self._seed)

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        camera = recording.camera
        if camera in self.memories:
            units = self._memory_for(recording).units
        else:
            units = units_of(recording.tracks)
            self._scorers[camera] = self._pooled_scorer(units)
        return _RecordingScorer(Sampler(recording, units), PathsSoFar(units), self._scorer_for(camera), alerts_per_day)

    def summary(self, camera: str, alerts_per_day: float) -> ModelSummary:
        scorer = self._scorer_for(camera)
        memory = self.memories.get(camera, Memory(""))
        threshold = scorer.threshold(alerts_per_day)
        return ModelSummary(memory.watched_s, memory.passages, threshold, scorer.flow(), memory.units == METRES)

    def _scorer_for(self, camera: str) -> DensityScorer:
        if camera not in self._scorers:
            self._scorers[camera] = DensityScorer(self.memories[camera], self._postures, suspicious=self._suspicious)
        return self._scorers[camera]

    def _pooled_scorer(self, units: str) -> DensityScorer:
        """For a camera that was never seen, from all that were learned in the same units."""
        if units not in self._pooled_scorers:
            pooled = Memory(units)
            for memory in self.memories.values():
                if memory.units == units:
                    pooled.sampled_share = min(pooled.sampled_share, memory.sampled_share)
                    pooled.add([memory.samples])
                    pooled.watched_s += memory.watched_s
            self._pooled_scorers[units] = DensityScorer(pooled, self._postures, suspicious=False, same_view=False)
        return self._pooled_scorers[units]

    def _memory_for(self, recording: Recording) -> Memory:
        """Its camera's memory, which is new if there was none. Refuses tracks that lack that memory's units."""
        tracks = recording.tracks
        memory = self.memories.setdefault(recording.camera, Memory(units_of(tracks)))
        if tracks.is_empty():  # Empty footage tells nothing of the units.
            return memory
        if not len(memory.samples):
            memory.units = units_of(tracks)
        needed = _NEEDED_COLUMNS[memory.units]
        in_metres = memory.units == METRES
        if not set(needed) <= set(tracks.columns) or (in_metres and not has_metres(tracks)):
            raise InputError(
                f"clip {recording.clips[0].name}: camera {recording.camera} was learned in {memory.units}, which needs "
                f"the columns {', '.join(needed)}{', or its --site' if in_metres else ''}"
            )
        return memory

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        cameras = []
        arrays: dict[str, np.ndarray] = {}
        for index, (name, memory) in enumerate(self.memories.items()):
            cameras.append(
                {
                    "name": name,
                    "units": memory.units,
                    "needs": _NEEDED_COLUMNS[memory.units],
                    "watched_s": memory.watched_s,
                    "watched_by_hour_s": memory.watched_by_hour_s.tolist(),
                    "sampled_share": memory.sampled_share,
                }
            )
            arrays |= {f"{index}.{field}": memory.samples[field] for field in _stored_fields(memory.samples)}
        facts = {"sample_period_s": LEARNING.velocity_step_s, "settings": {}, "seed": self._seed, "cameras": cameras}
        return facts, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for index, camera in enumerate(facts["cameras"]):
            samples = np.zeros(len(arrays[f"{index}.x"]), POSED_SAMPLE if f"{index}.posture" in arrays else SAMPLE)
            for field in _stored_fields(samples):
                samples[field] = arrays[f"{index}.{field}"]
            self.memories[camera["name"]] = Memory(
                units=camera["units"],
                samples=samples,
                sampled_share=camera["sampled_share"],
                watched_s=camera["watched_s"],
                watched_by_hour_s=np.array(camera["watched_by_hour_s"]),
            )


def _stored_fields(samples: np.ndarray) -> list[str]:
    return [field for field in samples.dtype.names or () if field not in UNSTORED]


def kept(samples: np.ndarray) -> np.ndarray:
    """Those that a memory is to keep."""
    return samples[samples["keep"]]


class _RecordingScorer:
    def __init__(self, sampler: Sampler, paths: PathsSoFar, scorer: DensityScorer, alerts_per_day: float) -> None:
        self._sampler = sampler
        self._paths = paths
        self._scorer = scorer
        self._alerts_per_day = alerts_per_day

    def update(self, chunk: Tracks) -> Scored:
        samples = self._sampler.update(chunk)
        return self._scorer.score(samples, self._paths.update(samples, chunk["t"].to_numpy()), self._alerts_per_day)
