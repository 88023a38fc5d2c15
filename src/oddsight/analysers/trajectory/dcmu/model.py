"""The `dcmu` model: it learns, makes forecasts and scorers for any recording, and stores itself."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from oddsight.analysers.trajectory import Scorer, Validation
from oddsight.analysers.trajectory.dcmu import examples, maps, stages, windows
from oddsight.analysers.trajectory.dcmu.examples import Examples, TrackFilter
from oddsight.analysers.trajectory.dcmu.network import DcmuNetwork
from oddsight.analysers.trajectory.dcmu.settings import DCMU, DcmuSettings
from oddsight.analysers.trajectory.dcmu.streams import IrregularityScorer, Predictor, Stream
from oddsight.analysers.trajectory.dcmu.windows import WindowSpec
from oddsight.analysers.trajectory.traffic import SharedModel, Traffic, passage_peaks
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.tracks import Recording, Terrain, Tracks, chunks, has_metres, has_pixels
from oddsight.geometry.terrain import Layer
from oddsight.learning import training
from oddsight.learning.calibration import Calibration
from oddsight.learning.holdout import HALVES


class Dcmu(SharedModel):
    def __init__(self, settings: dict[str, Any], seed: int) -> None:
        self._settings = DcmuSettings.parse(settings)
        self._seed = seed
        with training.seeded(seed):
            self._network = DcmuNetwork(self._settings.seen, self._settings.ahead, self._settings.modes)
        self._traffic = Traffic()
        self._walkable: dict[str, Layer] = {}
        self._widening = np.ones(self._settings.ahead, "f4")
        self._peaks: dict[str, np.ndarray] = {}
        """By camera: the highest irregularity in each held-out passage."""

    def learn(self, recordings: Sequence[Recording], listener: Listener, validation: Validation | None = None) -> None:
        if self.cameras():
            raise InputError("a dcmu model cannot go on learning; learn again from all the footage")
        if validation and validation.labels is not None:
            raise InputError("dcmu checks its forecasts on --validation, and has no use for --validation-labels")
        walkable = self._learn_units_and_maps(recordings)
        if validation:
            checked, is_training, is_held_out = validation.recordings, _any_track, _any_track
        else:
            checked, is_training, is_held_out = recordings, _is_training, _is_held_out
        random = np.random.default_rng(self._seed)
        learned = examples.random_sample(
            self._examples(recordings, walkable, is_training), DCMU.most_training_windows, random
        )
        held_out = examples.random_sample(
            self._examples(checked, walkable, is_held_out), DCMU.most_held_out_windows, random
        )
        if examples.count(learned) < DCMU.fewest_training_windows:
            raise InputError(
                f"dcmu needs {DCMU.fewest_training_windows} moments of tracks that last {3 * self._spec.step_s:g} s; "
                f"it found {examples.count(learned)}"
            )
        if not examples.count(held_out):
            if validation:
                raise InputError("the validation set has no track that is long enough")
            held_out = {name: values[: DCMU.most_held_out_windows] for name, values in learned.items()}
        with training.seeded(self._seed):
            stages.fit(self._network, learned, held_out, self._settings, listener)
        last_steps = np.hypot(*learned["path"][:, -2].T)
        self._normal_step = float(np.quantile(last_steps, DCMU.normal_speed_quantile))
        with listener.task("Calibrating", None):
            self._widening = stages.widening(self._predictor(), held_out)
            self._collect_peaks(checked, is_held_out)

    def _learn_units_and_maps(self, recordings: Sequence[Recording]) -> dict[str, maps.WalkableMap]:
        largest = max((recording.tracks for recording in recordings), key=len, default=None)
        if largest is None or largest.is_empty():
            raise InputError("dcmu needs tracks, and the input has none")
        self._spec = windows.spec_for(largest, self._settings)
        footprints: dict[str, list[np.ndarray]] = defaultdict(list)
        for number, recording in enumerate(recordings):
            self._traffic.add(recording)
            if len(recording.tracks):
                footprints[recording.camera].append(maps.footprints(self._positions(recording), number))
        walkable = {}
        for camera, parts in footprints.items():
            if learned := maps.walkable_map(np.concatenate(parts)):
                walkable[camera] = learned
                self._walkable[camera] = learned.of_all
        return walkable

    def _positions(self, recording: Recording) -> Tracks:
        self._require_units(recording)
        return windows.positions(recording.tracks, self._spec)

    def _require_units(self, recording: Recording) -> None:
        if self._spec.in_metres:
            needs, present = "positions in metres", has_metres(recording.tracks)
        elif self._spec.unit:
            needs, present = "positions in pixels", has_pixels(recording.tracks)
        else:
            needs, present = "boxes", "x1" in recording.tracks.columns
        if not present:
            raise InputError(f"clip {recording.clips[0].name}: this dcmu model needs {needs}")

    def _examples(
        self, recordings: Sequence[Recording], walkable: dict[str, maps.WalkableMap], wanted: TrackFilter
    ) -> Iterator[Examples]:
        for recording in recordings:
            if recording.tracks.is_empty():
                continue
            positions, layers = self._positions(recording), self._layers(recording)
            by_half: list[Mapping[str, Terrain]] = [layers] * HALVES.count
            if recording.camera in walkable and "walkable" not in recording.terrain:
                by_half = [layers | {"walkable": layer} for layer in walkable[recording.camera].without_half]
            yield from examples.cut(positions, self._spec, self._settings.ahead, by_half, wanted)

    def _layers(self, recording: Recording) -> dict[str, Terrain]:
        """The site's kinds of ground come before the learned map, if they are in the model's units."""
        layers: dict[str, Terrain] = {}
        if recording.camera in self._walkable:
            layers["walkable"] = self._walkable[recording.camera]
        if has_metres(recording.tracks) == self._spec.in_metres:
            layers.update(recording.terrain)
        return layers

    def _collect_peaks(self, recordings: Sequence[Recording], is_held_out: TrackFilter) -> None:
        for recording in recordings:
            peaks = self._peaks.setdefault(recording.camera, np.empty(0))
            if len(peaks) >= DCMU.enough_peaks or recording.tracks.is_empty():
                continue
            tracks = next(chunks(recording.tracks, DCMU.most_calibration_rows))
            stream = self.stream(recording)
            raw = np.concatenate([stream.irregularity(chunk)[0] for chunk in chunks(tracks)])
            rows = is_held_out(tracks["track"].to_numpy())
            self._peaks[recording.camera] = np.sort(np.r_[peaks, passage_peaks(tracks.filter(rows), raw[rows])])

    def _predictor(self) -> Predictor:
        normal_step = self._normal_step if self._settings.pace_limit else np.inf
        return Predictor(self._network, self._settings.context, self._widening, normal_step)

    def _calibration(self, camera: str) -> Calibration:
        """From a camera's own peaks, with a few that stand for all cameras. One with none gets all the others'."""
        pooled = np.concatenate([np.empty(0), *self._peaks.values()])
        own = self._peaks.get(camera, np.empty(0))
        if not len(own):
            return Calibration.fit(pooled, DCMU.tail_prior)
        quantiles = np.quantile(pooled, np.linspace(0.05, 0.95, DCMU.pooled_peaks))
        return Calibration.fit(np.r_[own, quantiles], DCMU.tail_prior)

    def stream(self, recording: Recording) -> Stream:
        if len(recording.tracks):
            self._require_units(recording)
        return Stream(self._predictor(), self._spec, self._layers(recording))

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        threshold = self.summary(recording.camera, alerts_per_day).threshold
        return IrregularityScorer(self.stream(recording), self._calibration(recording.camera), threshold)

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        facts = {
            "settings": self._settings.model_dump(),
            "seed": self._seed,
            "frame": asdict(self._spec),
            "normal_pace": self._normal_step,
            "trodden": list(self._walkable),
            "peaks": list(self._peaks),
            **asdict(self._traffic),
        }
        arrays = training.weights_of(self._network, "network.")
        for index, layer in enumerate(self._walkable.values()):
            arrays |= layer.arrays(f"trodden.{index}")
        arrays |= {f"peaks.{index}": values for index, values in enumerate(self._peaks.values())}
        arrays["widening"] = self._widening
        return facts, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if self._settings.model_dump() != facts["settings"]:
            raise InputError("--set: a dcmu model's settings are fixed once it is learned")
        self._spec = WindowSpec(**facts["frame"])
        self._normal_step = facts["normal_pace"]
        self._traffic = Traffic(facts["cameras"])
        self._widening = arrays["widening"]
        self._peaks = {camera: arrays[f"peaks.{index}"] for index, camera in enumerate(facts["peaks"])}
        for index, camera in enumerate(facts["trodden"]):
            self._walkable[camera] = Layer.from_arrays(arrays, f"trodden.{index}")
        training.load_weights(self._network, "network.", arrays)


def _is_held_out(tracks: np.ndarray) -> np.ndarray:
    return DCMU.holdout.held_out(tracks, DCMU.held_out_fold)


def _is_training(tracks: np.ndarray) -> np.ndarray:
    return ~_is_held_out(tracks)


def _any_track(tracks: np.ndarray) -> np.ndarray:
    return np.ones(len(tracks), bool)
