"""Fits one family's motion models, and calibrates their signals on the objects that each model has not seen."""

from dataclasses import dataclass

import numpy as np

from oddsight.analysers.trajectory.density.motion_model import MotionModel
from oddsight.analysers.trajectory.density.postures import Postures
from oddsight.analysers.trajectory.density.reading import Reading
from oddsight.analysers.trajectory.density.samples import BODY_HEIGHTS, count_periods, folds
from oddsight.analysers.trajectory.density.settings import DENSITY
from oddsight.learning.calibration import Calibration
from oddsight.learning.outliers import outliers


@dataclass(frozen=True)
class FamilyContext:
    """All that a family's models depend on, besides its samples."""

    units: str
    postures: Postures
    same_view: bool
    """Whether the samples come from the view that is to be scored."""
    may_be_people: bool
    """Objects with no label are in the family of people too."""
    labelled_people: bool
    """Whether every object was labelled a person."""


class FamilyModel:
    def __init__(self, samples: np.ndarray, context: FamilyContext) -> None:
        self._postures = context.postures
        pedestrians = _are_pedestrians(samples, context)
        self.motion = MotionModel(samples, context.units, pedestrians, context.same_view)
        """Learned from all folds."""
        self._motion_without_fold: list[MotionModel] = []
        self._passages, first_rows, passage_of_row = np.unique(
            samples["passage"], return_index=True, return_inverse=True
        )
        # All that one object does counts as happening once, however long it takes.
        _, first_of_object, object_of_row = np.unique(samples["object"], return_index=True, return_inverse=True)
        self._periods = samples["period"][first_of_object[object_of_row[first_rows]]]
        self._peaks = {signal: np.full(len(self._passages), np.nan) for signal in DENSITY.tail_priors}
        """Each signal's highest held-out value in each passage."""
        fold_of_row = folds(samples)
        for fold in range(DENSITY.folds.count):
            held_out = fold_of_row == fold
            motion = MotionModel(samples[~held_out], context.units, pedestrians, context.same_view)
            self._motion_without_fold.append(motion)
            for signal, reading in self.read(samples[held_out], fold).items():
                if signal in self._peaks:
                    np.fmax.at(self._peaks[signal], passage_of_row[held_out], reading.raw)
        self.calibrations = {
            signal: Calibration.fit(peaks[np.isfinite(peaks)], DENSITY.tail_priors[signal])
            for signal, peaks in self._peaks.items()
        }

    def read(self, samples: np.ndarray, without_fold: int | None) -> dict[str, Reading]:
        motion = self.motion if without_fold is None else self._motion_without_fold[without_fold]
        readings = motion.read(samples)
        if self._postures.learned:
            readings["posture"] = self._postures.read(samples)
        return readings

    def outlying_passages(self, anomaly_periods: float) -> np.ndarray:
        """The ids of those that are outliers in any signal."""
        indices = [
            outliers(np.nan_to_num(peaks), self._periods, anomaly_periods, DENSITY.tail_priors[signal])
            for signal, peaks in self._peaks.items()
        ]
        return self._passages[np.concatenate(indices)]


def fit_family(samples: np.ndarray, context: FamilyContext, anomaly_periods: float | None) -> FamilyModel:
    """With `anomaly_periods`, it is fitted again without the anomalies that appear in no more periods than that."""
    model = FamilyModel(samples, context)
    if anomaly_periods is None:
        return model
    # People anywhere walk, so running is not learned unless it recurs, even if everyone in a clip flees.
    running = model.motion.is_running(samples)
    if 0 < count_periods(samples[running]) <= anomaly_periods:
        samples = _without_objects(samples, running)
        model = FamilyModel(samples, context)
    outlying = model.outlying_passages(anomaly_periods)
    if len(outlying):
        samples = _without_objects(samples, np.isin(samples["passage"], outlying))
        model = FamilyModel(samples, context)
    return model


def anomaly_periods_for(watched_s: float) -> float:
    """In how many periods of this much footage something may appear, and still be an anomaly."""
    early = DENSITY.early_anomaly_periods * np.exp(-watched_s / DENSITY.early_decay_s)
    return DENSITY.anomaly_periods + DENSITY.anomaly_periods_per_day * watched_s / 86_400 + early


def _without_objects(samples: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Without any sample of the objects that have a marked one."""
    return samples[~np.isin(samples["object"], samples["object"][marked])]


def _are_pedestrians(samples: np.ndarray, context: FamilyContext) -> bool:
    """What has no label is taken for a person only if its boxes have a person's shape."""
    if not context.may_be_people:
        return False
    wide = samples["width"] > DENSITY.upright_aspect * samples["height"]
    upright = context.units == BODY_HEIGHTS and wide.sum() <= len(samples) / 2
    return upright or context.labelled_people
