"""Fuses the calibrated signals of one camera into a score, and says what stood out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsight.analysers.trajectory.density.classes import ClassModel
from oddsight.analysers.trajectory.density.cross_fitting import FamilyContext, anomaly_periods_for, fit_family
from oddsight.analysers.trajectory.density.hours import HourModel
from oddsight.analysers.trajectory.density.paths import RowPaths
from oddsight.analysers.trajectory.density.postures import PARTS, Postures
from oddsight.analysers.trajectory.density.reading import Reading
from oddsight.analysers.trajectory.density.routes import RouteModel, ranking_surprise
from oddsight.analysers.trajectory.density.samples import (
    PEOPLE,
    Memory,
    count_passages,
    count_periods,
    families,
    families_with_rides,
    folds,
    has_clear_box,
)
from oddsight.analysers.trajectory.density.settings import DENSITY, ROUTES
from oddsight.analysers.trajectory.settings import SCORING
from oddsight.analysers.trajectory.traffic import expected_threshold, threshold_for
from oddsight.core.findings import EVIDENCE, WORTH_NOTING, Scored, evidence_table
from oddsight.core.frame import BAGS, FAMILIES, LABELS, PERSON
from oddsight.learning import slow_behaviours

_KIND_OF_SIGNAL = {
    "speed": "running",
    "heading": "wrong-way",
    "place": "unusual-place",
    "route": "unusual-route",
    "hour": "unusual-time",
    "class": "unusual-object",
    "size": "unusual-object",
    "posture": "unusual-pose",
    "shape": "unusual-pose",
    "jolt": "unusual-pose",
}
_BOX_SIGNALS = ("shape", "size", "jolt")
"""These say nothing when one family is compared with another."""
_BODY_SIGNALS = ("speed", "shape", "jolt")
"""The kinds of these describe only people."""
_MEASURED_ON_BOX = ("speed", "shape", "jolt", "size", "posture")
"""A box that is cut off or tiny gives no alert in these."""
_PLACE_SIGNALS = ("place", "size", "heading", "linger", "route")
"""These hold only while the picture shows each spot where it did."""
_BAGS = FAMILIES.index(BAGS)


@dataclass(frozen=True)
class _Signal:
    """One signal on some rows of a chunk."""

    name: str
    rows: np.ndarray
    surprise: np.ndarray
    reading: Reading
    ranking: np.ndarray | None = None
    """In place of the surprise for the score, where only alerts need to be calibrated."""


class DensityScorer:
    def __init__(self, memory: Memory, postures: Postures, *, suspicious: bool, same_view: bool = True) -> None:
        """A `suspicious` scorer learns from the footage that it scores, which may hold anomalies.

        It leaves outliers out of its training, and scores each object with the folds that have not seen it.
        `same_view` is false for a memory of other cameras. Places, hours and classes are then not scored.
        """
        self._memory, self._postures = memory, postures
        self._passages = memory.passages
        # A few passages cover few of the usual places, and the camera may have been moved since.
        odds = (self._passages / DENSITY.half_trusted_passages) ** 4
        self._place_trust = 1.0 if suspicious else odds / (1 + odds)
        self._suspicious = suspicious
        self._same_view = same_view
        anomaly_periods = anomaly_periods_for(memory.watched_s) if suspicious else None
        samples = memory.samples[families(memory.samples) != _BAGS]
        by_family = {family: samples[families(samples) == family] for family in range(_BAGS)}
        self._classes = ClassModel(by_family, anomaly_periods)
        self._hours = HourModel(samples, memory)
        periods = DENSITY.evidence_periods if suspicious else DENSITY.given_evidence_periods
        self._has_seen_enough = _is_enough(samples, periods)
        self._families = {}
        self._routes: dict[int, RouteModel | None] = {}
        self._known_families = [
            family for family, own in by_family.items() if _is_enough(own, periods) and self._classes.is_common(family)
        ]
        for family, own in by_family.items():
            if self._classes.is_common(family):
                labelled_people = bool(len(own) and (own["label"] == LABELS.index(PERSON)).all())
                context = FamilyContext(memory.units, postures, same_view, family == PEOPLE, labelled_people)
                self._families[family] = fit_family(own, context, anomaly_periods)
                self._routes[family] = RouteModel.fit(own, memory.units, anomaly_periods) if same_view else None

    def flow(self) -> np.ndarray:
        return self._families[self._classes.main_family].motion.flow()

    def threshold(self, alerts_per_day: float) -> float:
        return threshold_for(self._passages, self._memory.watched_s, alerts_per_day)

    def score(self, samples: np.ndarray, paths: RowPaths, alerts_per_day: float) -> Scored:
        """A weighted sum of the signals' surprises, as in Fisher's method, since an anomaly shows in several at once.

        A signal that alerts raises the score to at least its own.
        """
        scorable = np.isfinite(samples["vx"]) & (families(samples) != _BAGS)
        total = np.where(scorable, DENSITY.score_weights["vigour"] * self._postures.vigour(samples), np.nan)
        least = np.zeros(len(samples))
        evidence = [pl.DataFrame(schema=EVIDENCE)]
        for signal in self._signals(samples, paths, np.flatnonzero(scorable)):
            surprise = np.minimum(signal.surprise, DENSITY.highest_surprise)
            trust = self._place_trust if signal.name in _PLACE_SIGNALS else 1.0
            if signal.ranking is None:
                weighted = DENSITY.score_weights[signal.name] * surprise
                share = DENSITY.alert_shares.get(signal.name)
            else:
                weighted = ROUTES.score_weight * np.clip(
                    signal.ranking - ROUTES.usual_surprise, 0, DENSITY.highest_surprise
                )
                share = ROUTES.alert_share
            total[signal.rows] += trust * weighted
            if share and ((scores := surprise + np.log10(share)) > WORTH_NOTING).any():
                evidence.append(noted := self._evidence(signal, samples, scores, alerts_per_day))
                alerts = noted.filter("alerting")
                np.maximum.at(least, alerts["row"].to_numpy(), trust * alerts["score"].to_numpy())
        return Scored(np.maximum(total, least), pl.concat(evidence))

    def _signals(self, samples: np.ndarray, paths: RowPaths, rows: np.ndarray) -> Iterator[_Signal]:
        for family, without_fold, group in self._groups(samples, rows):
            own = samples[group]
            # A family that is rare here is compared with the usual traffic.
            is_rare = family not in self._families
            model = self._families[self._classes.main_family if is_rare else family]
            for name, reading in model.read(own, without_fold).items():
                if name == "irregularity":  # It is in usual speeds, which mean the same at every camera.
                    yield _Signal(name, group, np.nan_to_num(reading.raw), reading)
                elif not (is_rare and name in _BOX_SIGNALS):
                    yield _Signal(name, group, model.calibrations[name].surprise(reading.raw), reading)
            if self._same_view:
                reading = self._hours.read(own, without_fold)
                yield _Signal("hour", group, reading.raw, reading)
        for family, routes in self._routes.items():
            if routes:
                own_rows = rows[families(samples)[rows] == family]
                reading = routes.read(paths[own_rows])
                yield _Signal(
                    "route", own_rows, routes.calibration.surprise(reading.raw), reading, ranking_surprise(reading.raw)
                )
        if self._same_view:
            labelled = rows[samples["label"][rows] >= 0]
            reading = self._classes.read(samples[labelled])
            yield _Signal("class", labelled, reading.raw, reading)

    def _groups(self, samples: np.ndarray, rows: np.ndarray) -> Iterator[tuple[int, int | None, np.ndarray]]:
        """The rows that one motion model scores, with their family and the fold that the model must not have seen."""
        family_of_row = families(samples)[rows]
        for family in np.unique(family_of_row).tolist():
            own_rows = rows[family_of_row == family]
            if not self._suspicious:
                yield family, None, own_rows
                continue
            fold_of_row = folds(samples)[own_rows]
            for fold in np.unique(fold_of_row).tolist():
                yield family, fold, own_rows[fold_of_row == fold]

    def _evidence(
        self, signal: _Signal, samples: np.ndarray, scores: np.ndarray, alerts_per_day: float
    ) -> pl.DataFrame:
        """For the rows in which a signal stands out. `scores` are that signal's alone."""
        reading = signal.reading
        noted = scores > WORTH_NOTING
        rows = signal.rows[noted]
        own = samples[rows]
        is_alarming = self._is_alarming(signal.name, own)
        alerting = scores[noted] >= self._thresholds(own, is_alarming, alerts_per_day)
        alerting &= reading.may_alert[noted] & _is_well_measured(signal.name, own)
        alerting &= is_alarming | self._knows_usual(signal.name, own)
        kinds = self._kinds(signal.name, own) if reading.kinds is None else slow_behaviours.KINDS[reading.kinds[noted]]
        subjects = _labels(own) if reading.body_parts is None else np.array(PARTS)[reading.body_parts[noted]]
        return evidence_table(
            rows,
            scores[noted],
            alerting,
            signal=signal.name,
            kind=kinds,
            subject=subjects,
            measured=reading.measured[noted],
            usual=np.broadcast_to(reading.usual, len(scores))[noted],
            unit=self._memory.units,
        )

    def _thresholds(self, samples: np.ndarray, is_alarming: np.ndarray, alerts_per_day: float) -> np.ndarray:
        usual = self.threshold(alerts_per_day)
        expected = expected_threshold(self._passages, self._memory.watched_s, alerts_per_day)
        alone = expected + DENSITY.running_doubt_share * (usual - expected)
        together = max(expected - DENSITY.rush_relief, SCORING.lowest_threshold)
        return np.where(is_alarming, np.where(samples["in_rush"], together, alone), usual)

    def _is_alarming(self, signal: str, samples: np.ndarray) -> np.ndarray:
        """Whether it would be on any camera, as someone who runs is."""
        if signal != "speed":
            return np.zeros(len(samples), bool)
        on_foot = (families_with_rides(samples) == PEOPLE) & ~samples["in_traffic"]
        return on_foot & self._families[PEOPLE].motion.outruns_walkers(samples)

    def _knows_usual(self, signal: str, samples: np.ndarray) -> np.ndarray | bool:
        """Whether enough of this camera was seen for an alert. Until then a signal only ranks."""
        if signal == "hour":  # It has its own need, which is to have watched that hour.
            return True
        if signal == "class":
            return self._has_seen_enough
        known = [one for one in self._known_families if signal != "speed" or self._families[one].motion.knows_speed]
        family, common = families(samples), list(self._families)
        is_known = np.isin(np.where(np.isin(family, common), family, self._classes.main_family), known)
        # Where cycles are common, the cycle's own track is judged in place of its rider.
        is_common_rider = (samples["ride"] >= 0) & np.isin(families_with_rides(samples), common)
        return is_known & ~(is_common_rider & (signal in _MEASURED_ON_BOX))

    def _kinds(self, signal: str, samples: np.ndarray) -> np.ndarray:
        kind = _KIND_OF_SIGNAL[signal]
        if signal == "speed" and not self._families[PEOPLE].motion.on_foot:
            kind = "unusual-motion"
        family = families_with_rides(samples)
        is_rare = ~np.isin(family, list(self._families))
        # A cyclist is not running, and a car has no pose.
        has_no_body = (family != PEOPLE) & (signal in _BODY_SIGNALS)
        return np.where(is_rare | has_no_body, "unusual-object", kind)


def _is_well_measured(signal: str, samples: np.ndarray) -> np.ndarray:
    has_steps = samples["steps"] >= (1 if signal == "place" else DENSITY.alert_steps)
    return has_steps & has_clear_box(samples) if signal in _MEASURED_ON_BOX else has_steps


def _is_enough(samples: np.ndarray, periods: int) -> bool:
    return count_passages(samples) >= DENSITY.evidence_passages and count_periods(samples) >= periods


def _labels(samples: np.ndarray) -> np.ndarray:
    """A rider takes the label of the cycle. It is empty where there is none."""
    label = np.where(samples["ride"] >= 0, samples["ride"], samples["label"])
    return np.array([*LABELS, ""])[label]
