"""The `track-vae` model. It compares finished trajectories with each other, so it reads all the input first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from oddsight.analysers.trajectory import BatchSummary, ModelSummary, Scorer, Validation
from oddsight.analysers.trajectory.track_vae import anomaly_types, dwell, fitting, plateau, search
from oddsight.analysers.trajectory.track_vae.autoencoder import Autoencoder
from oddsight.analysers.trajectory.track_vae.features import ALL_FEATURES, SETS, Features, Grid
from oddsight.analysers.trajectory.track_vae.paths import EvenPaths, Gait, even_paths
from oddsight.analysers.trajectory.track_vae.settings import FEWEST_POINTS, TRACK_VAE, TrackVaeSettings
from oddsight.analysers.trajectory.traffic import Traffic
from oddsight.core.errors import InputError
from oddsight.core.findings import Scored, evidence_table
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.core.tracks import OWN_ID, Recording, Tracks, feet, has_metres, has_pixels, subjects
from oddsight.geometry.terrain import Layer
from oddsight.learning import slow_behaviours
from oddsight.learning.calibration import Calibration
from oddsight.learning.tuning import LEARNING

_Key = tuple[str, str, float]
"""A recording's camera, first clip and start."""
_NO_VERDICTS = pl.DataFrame(
    schema={"track": pl.Int32, "error": pl.Float32, "duration_s": pl.Float32, "kind": pl.String}
)
"""Only an anomaly has a `kind`. Until the threshold is known, so has each trajectory that may be one."""


class TrackVae:
    def __init__(self, settings: dict[str, Any], seed: int) -> None:
        self._settings = TrackVaeSettings.parse(settings)
        self._seed = seed
        self._traffic = Traffic()
        self._in_metres = True
        self._grids: dict[str, Grid] = {}
        self._dwell: dict[str, Layer] = {}
        """Only for the cameras that were learned."""
        self._search: dict[str, Any] = {}
        self._verdicts: dict[_Key, pl.DataFrame] = {}
        self._thresholds: dict[str, float] = {}
        """By camera, where alerts per day were given."""

    def cameras(self) -> list[str]:
        return list(self._traffic.cameras)

    def learn(self, recordings: Sequence[Recording], listener: Listener, validation: Validation | None = None) -> None:
        if self.cameras():
            raise InputError("a track-vae model cannot go on learning; learn again from all the tracks")
        samples, totals = self._sample_by_camera(recordings)
        self._gait = Gait.of(max(samples.values(), key=len))
        random = np.random.default_rng(self._seed)
        parts = []
        for camera, tracks in samples.items():
            paths = self._features(tracks, camera).paths  # The camera's grid comes from all of its sample.
            if len(paths.lengths) >= TRACK_VAE.fewest_trajectories:
                self._dwell[camera] = dwell.dwell_map(paths, self._gait)
            quota = int(np.ceil(TRACK_VAE.most_trajectories * totals[camera] / sum(totals.values())))
            chosen = random.permutation(tracks["track"].unique().sort().to_numpy())[:quota]
            parts.append(self._all_features(tracks.filter(pl.col("track").is_in(chosen.tolist())), camera)[0])
        sample = fitting.Sample.joined(parts)
        if len(sample.lengths) < TRACK_VAE.fewest_trajectories:
            raise InputError(
                f"track-vae needs {TRACK_VAE.fewest_trajectories} tracks of {FEWEST_POINTS} points, "
                f"{self._gait.period_s:g} s apart; it found {len(sample.lengths)}"
            )
        if validation:
            self._search_settings(sample, validation, listener)
        self._autoencoder, self._training_errors = fitting.fit(sample, self._settings, self._seed, listener)
        self._usual_duration_s = float(np.median(sample.lengths - 1) * self._gait.period_s)

    def _sample_by_camera(self, recordings: Sequence[Recording]) -> tuple[dict[str, Tracks], dict[str, int]]:
        """A random sample of each camera's tracks, and how many each has in all."""
        random = np.random.default_rng(self._seed)
        samples: dict[str, Tracks] = {}
        totals: dict[str, int] = defaultdict(int)
        for recording in recordings:
            self._traffic.add(recording, whole_tracks=True)
            if recording.tracks.is_empty():
                continue
            if not samples:
                self._in_metres = has_metres(recording.tracks)
            count = int(recording.tracks["track"].to_numpy().max())
            totals[recording.camera] += count
            # Each track gets a random id, and the lowest ids are kept. That samples a stream in bounded memory.
            random_ids = random.integers(2**62, size=count + 1)
            rows = self._rows(recording)
            rows = rows.with_columns(track=random_ids[rows["track"].to_numpy()])
            rows = pl.concat([samples.get(recording.camera, rows.clear()), rows])
            highest_kept = pl.col("track").unique().bottom_k(TRACK_VAE.most_trajectories).max()
            samples[recording.camera] = rows.filter(pl.col("track") <= highest_kept)
        if not samples:
            raise InputError("track-vae needs tracks, and the input has none")
        return samples, totals

    def _search_settings(self, sample: fitting.Sample, validation: Validation, listener: Listener) -> None:
        labelled, anomalous = self._labelled_sample(validation)
        self._settings, trials = search.search(sample, labelled, anomalous, self._seed, listener)
        ranking = search.feature_ranking(labelled, anomalous, self._seed)
        self._search = {"trials": trials.to_dicts(), "ranking": ranking}
        listener.inform(trials.write_csv(separator="\t", float_precision=3).rstrip())
        listener.inform("Chosen: " + ",".join(f"{key}={value}" for key, value in self._settings))
        listener.inform("Features by importance: " + ", ".join(f"{key} {value:.2f}" for key, value in ranking.items()))

    def _labelled_sample(self, validation: Validation) -> tuple[fitting.Sample, np.ndarray]:
        """The validation trajectories that have a label, and whether each is anomalous."""
        labels = validation.labels
        if labels is None or not {"track", "anomalous"} <= set(labels.columns):
            raise InputError("track-vae's search needs --validation-labels with the columns track and anomalous")
        parts, names = [], []
        for recording in validation.recordings:
            part, tracks = self._all_features(self._rows(recording), recording.camera)
            parts.append(part)
            own_ids = recording.tracks.unique("track").select("track", "clip", OWN_ID)
            rows = pl.DataFrame({"track": tracks}).join(own_ids, on="track", maintain_order="left")
            names.append(rows.select("clip", camera=pl.lit(recording.camera), track=pl.col(OWN_ID).cast(pl.String)))
        key = [name for name in ("camera", "clip", "track") if name in labels.columns]
        labels = labels.cast({"track": pl.String}).group_by(key).agg(pl.col("anomalous").any())
        anomalous = pl.concat(names).join(labels, on=key, how="left", maintain_order="left")["anomalous"]
        if anomalous.drop_nulls().n_unique() < 2:
            raise InputError("the validation labels must name both normal and anomalous tracks of the validation set")
        labelled = fitting.Sample.joined(parts).where(anomalous.is_not_null().to_numpy())
        return labelled, anomalous.drop_nulls().to_numpy()

    def _rows(self, recording: Recording) -> Tracks:
        tracks = recording.tracks
        if not (has_metres if self._in_metres else has_pixels)(tracks):
            units = "metres or degrees" if self._in_metres else "pixels"
            raise InputError(f"clip {recording.clips[0].name}: this track-vae model needs positions in {units}")
        x, y = feet(tracks, self._in_metres).T
        return tracks.select("track", "t").with_columns(x=x, y=y).fill_nan(None)

    def _features(self, rows: Tracks, camera: str) -> Features:
        """A camera that was not learned gets its grid from the first tracks that it has."""
        features = Features(even_paths(rows, self._gait), self._gait)
        if camera not in self._grids and len(features.speed):
            self._grids[camera] = Grid.of(features)
        return features

    def _all_features(self, rows: Tracks, camera: str) -> tuple[fitting.Sample, np.ndarray]:
        """The trajectories that are long enough, and their track ids."""
        features = self._features(rows, camera)
        table = np.empty((0, len(ALL_FEATURES)), "f4")
        if len(features.speed):
            table = features.table(ALL_FEATURES, self._grids[camera])
        paths = features.paths
        return fitting.Sample(table, paths.lengths, dwell.discounts(paths, self._dwell.get(camera))), paths.tracks

    def score_batch(
        self, recordings: Sequence[Recording], alerts_per_day: float | None, listener: Listener
    ) -> BatchSummary:
        lowest_threshold = plateau.lowest_threshold(self._training_errors)
        statistics = [np.empty((0, anomaly_types.STATISTICS, self._settings.latent), "f4")]
        with listener.task("Rebuilding trajectories", len(recordings)) as report:
            for done, recording in enumerate(recordings, start=1):
                if alerts_per_day:
                    lowest_threshold = self._threshold_for_rate(recording.camera, alerts_per_day)
                    self._thresholds[recording.camera] = lowest_threshold
                if len(recording.tracks):
                    statistics += self._measure(recording, lowest_threshold)
                report(done)
        errors = np.concatenate([np.empty(0, "f4"), *(verdicts["error"] for verdicts in self._verdicts.values())])
        self._plateau = plateau.scan_threshold(errors, self._training_errors)
        trials = self._settle_kinds(np.concatenate(statistics))
        return BatchSummary(errors, None if alerts_per_day else self._plateau, trials)

    def _measure(self, recording: Recording, lowest_threshold: float) -> list[np.ndarray]:
        """Note each trajectory's error. Those that may be anomalies get a kind, and give their latent statistics."""
        features = self._features(self._rows(recording), recording.camera)
        paths = features.paths
        if not len(paths.lengths):
            return []
        table = features.table(SETS[self._settings.features], self._grids[recording.camera])
        errors = self._autoencoder.errors(table, paths.lengths).astype("f4")
        errors *= dwell.discounts(paths, self._dwell.get(recording.camera))
        candidates = errors > lowest_threshold
        duration_s = (paths.lengths - 1) * self._gait.period_s
        kinds = _scattered(self._own_kinds(paths, candidates, duration_s), candidates)
        verdicts = pl.DataFrame({"track": paths.tracks, "error": errors, "duration_s": duration_s, "kind": kinds})
        self._verdicts[_key(recording)] = verdicts.cast(_NO_VERDICTS.schema)
        if not candidates.any():
            return []
        codes = self._autoencoder.codes(table[np.repeat(candidates, paths.lengths)], paths.lengths[candidates])
        return [np.stack([anomaly_types.code_statistics(code) for code in codes])]

    def _own_kinds(self, paths: EvenPaths, wanted: np.ndarray, duration_s: np.ndarray) -> np.ndarray:
        points = paths.thinned(LEARNING.path_points, wanted)
        speed, length, displacement = slow_behaviours.measure(points, duration_s[wanted])
        straightness = displacement / np.maximum(length, 1e-9)
        return slow_behaviours.KINDS[slow_behaviours.kinds(speed / self._gait.usual_speed, straightness)]

    def _settle_kinds(self, statistics: np.ndarray) -> pl.DataFrame:
        """Keep only the kinds of the candidates over their threshold, after clustering. Return the trials of that.

        `statistics` has a row for each candidate, in the order of the verdicts.
        """
        marked = {
            key: verdicts.with_columns(over=pl.col("error") > self._threshold(camera=key[0]))
            for key, verdicts in self._verdicts.items()
        }
        candidates = pl.concat(
            [_NO_VERDICTS.with_columns(over=True), *(verdicts.drop_nulls("kind") for verdicts in marked.values())]
        )
        over = candidates["over"].to_numpy()
        own_kinds = candidates["kind"].to_numpy()[over]
        found = anomaly_types.find_types(statistics[over], own_kinds, self._settings.types, self._seed)
        first = 0
        for key, verdicts in marked.items():
            anomalous = (verdicts["over"] & verdicts["kind"].is_not_null()).to_numpy()
            last = first + anomalous.sum()
            self._verdicts[key] = verdicts.drop("over").with_columns(
                kind=_scattered(found.kinds[first:last], anomalous)
            )
            first = last
        return found.trials

    def verdicts(self, recording: Recording) -> pl.DataFrame:
        return self._verdicts.get(_key(recording), _NO_VERDICTS)

    def _threshold(self, camera: str) -> float:
        return self._thresholds.get(camera) or self._plateau

    def _threshold_for_rate(self, camera: str, alerts_per_day: float) -> float:
        """The error whose surprise is the camera's threshold on the score."""
        errors = np.median(self._training_errors) * np.geomspace(1, 1e12, 2000)
        return float(np.interp(self._traffic.summary(camera, alerts_per_day).threshold, self._surprise(errors), errors))

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration.fit(np.log(self._training_errors / np.median(self._training_errors)), TRACK_VAE.tail_prior)

    def _surprise(self, errors: np.ndarray) -> np.ndarray:
        return self._calibration.surprise(np.log(np.maximum(errors, 1e-12) / np.median(self._training_errors)))

    def scorer(self, recording: Recording, alerts_per_day: float) -> Scorer:
        verdicts = self.verdicts(recording)
        verdicts = verdicts.with_columns(score=self._surprise(verdicts["error"].to_numpy()))
        return _Scorer(verdicts, self._usual_duration_s, float(np.median(self._training_errors)))

    def summary(self, camera: str, alerts_per_day: float) -> ModelSummary:
        known = self._traffic.summary(camera, ALERTS_PER_DAY)
        threshold = self._surprise(np.array([self._threshold(camera)]))[0]
        return ModelSummary(known.watched_s, known.passages, float(threshold))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        facts = {
            "settings": self._settings.model_dump(),
            "seed": self._seed,
            "gait": asdict(self._gait),
            "units": "metres" if self._in_metres else "pixels",
            "usual_duration_s": self._usual_duration_s,
            "grids": list(self._grids),
            "dwell": list(self._dwell),
            "search": self._search,
            **asdict(self._traffic),
        }
        arrays = {f"coder.{name}": values for name, values in self._autoencoder.arrays.items()}
        for index, grid in enumerate(self._grids.values()):
            arrays |= {f"grid.{index}.{name}": values for name, values in asdict(grid).items()}
        for index, layer in enumerate(self._dwell.values()):
            arrays |= layer.arrays(f"dwell.{index}")
        arrays["errors"] = self._training_errors
        return facts, arrays

    def restore(self, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        if self._settings.model_dump() | {"types": ""} != facts["settings"] | {"types": ""}:
            raise InputError("--set: only `types` can change once a track-vae model is learned")
        self._gait = Gait(**facts["gait"])
        self._traffic = Traffic(facts["cameras"])
        self._in_metres = facts["units"] == "metres"
        self._usual_duration_s = facts["usual_duration_s"]
        for index, camera in enumerate(facts["grids"]):
            self._grids[camera] = Grid(*(arrays[f"grid.{index}.{name}"] for name in ("low", "high", "values")))
        for index, camera in enumerate(facts.get("dwell", [])):  # Models from release 0.2 have no such maps.
            self._dwell[camera] = Layer.from_arrays(arrays, f"dwell.{index}")
        weights = {name.removeprefix("coder."): values for name, values in arrays.items() if name.startswith("coder.")}
        self._autoencoder = Autoencoder(self._settings, weights)
        self._training_errors = arrays["errors"]


def _key(recording: Recording) -> _Key:
    return recording.camera, recording.clips[0].name, recording.start_s


def _scattered(kinds: np.ndarray, where: np.ndarray) -> pl.Series:
    """A column that has `kinds` where the mask is true, and is null elsewhere."""
    return pl.Series(dtype=pl.String).clear(len(where)).scatter(np.flatnonzero(where), kinds.tolist())


class _Scorer:
    def __init__(self, verdicts: pl.DataFrame, usual_duration_s: float, usual_error: float) -> None:
        self._verdicts = verdicts
        self._usual_duration_s = usual_duration_s
        self._usual_error = usual_error

    def update(self, chunk: Tracks) -> Scored:
        scored = chunk.select("track", "^label$").join(self._verdicts, on="track", how="left", maintain_order="left")
        rows = np.flatnonzero(scored["kind"].is_not_null())
        anomalies = scored[rows]
        slow = (anomalies["kind"] != "unusual-motion").to_numpy()
        evidence = evidence_table(
            rows,
            anomalies["score"].to_numpy(),
            np.ones(len(rows), bool),
            signal=np.where(slow, "duration", "rebuilding"),
            kind=anomalies["kind"].to_numpy(),
            subject=subjects(anomalies),
            measured=np.where(slow, anomalies["duration_s"], anomalies["error"]),
            usual=np.where(slow, self._usual_duration_s, self._usual_error),
            unit="",
            case=anomalies["track"].to_numpy(),
        )
        return Scored(scored["score"].to_numpy(), evidence)
