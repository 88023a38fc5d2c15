"""Fits an autoencoder to a sample of trajectories that may hold anomalies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oddsight.analysers.trajectory.track_vae.autoencoder import Autoencoder
from oddsight.analysers.trajectory.track_vae.features import ALL_FEATURES, SETS
from oddsight.analysers.trajectory.track_vae.settings import TRACK_VAE, TrackVaeSettings
from oddsight.core.listener import Listener


@dataclass(frozen=True)
class Sample:
    """Trajectories, one after another, with all 14 features of each point."""

    table: np.ndarray
    lengths: np.ndarray
    discounts: np.ndarray
    """The factor on each one's error."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        tables, lengths, discounts = zip(*((part.table, part.lengths, part.discounts) for part in parts), strict=True)
        return cls(np.concatenate(tables), np.concatenate(lengths), np.concatenate(discounts))

    def where(self, wanted: np.ndarray) -> Self:
        return type(self)(self.table[np.repeat(wanted, self.lengths)], self.lengths[wanted], self.discounts[wanted])

    def columns(self, settings: TrackVaeSettings) -> np.ndarray:
        return self.table[:, [ALL_FEATURES.index(name) for name in SETS[settings.features]]]


def fit(sample: Sample, settings: TrackVaeSettings, seed: int, listener: Listener) -> tuple[Autoencoder, np.ndarray]:
    """The autoencoder, and its errors on the whole sample.

    One anomaly in the sample would set the scale of the features. So the longest trajectories are left out of a first
    fit, and those that the first fit reconstructs worst are left out of a second.
    """
    table = sample.columns(settings)

    def fit_without_highest(values: np.ndarray) -> Autoencoder:
        usual = values <= np.quantile(values, TRACK_VAE.trained_share)
        rows = np.repeat(usual, sample.lengths)
        return Autoencoder.trained(table[rows], sample.lengths[usual], settings, seed, listener)

    first = fit_without_highest(sample.lengths)
    second = fit_without_highest(first.errors(table, sample.lengths))
    return second, second.errors(table, sample.lengths) * sample.discounts
