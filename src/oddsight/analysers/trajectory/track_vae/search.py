"""The paper's search for the best settings, on a labelled validation set."""

from typing import Any

import numpy as np
import polars as pl
lazy from sklearn.ensemble import RandomForestClassifier
lazy from sklearn.metrics import accuracy_score, f1_score

from oddsight.analysers.trajectory.track_vae.features import ALL_FEATURES
from oddsight.analysers.trajectory.track_vae.fitting import Sample, fit
from oddsight.analysers.trajectory.track_vae.plateau import scan_threshold
from oddsight.analysers.trajectory.track_vae.settings import TrackVaeSettings
from oddsight.core.listener import Listener

_BASELINE = {"features": 14, "window": 3, "scaler": "min-max", "latent_share": 0.5}
_ALTERNATIVES = {"features": (4, 6), "window": (2, 4, 5), "scaler": ("standard",), "latent_share": (0.25, 0.75)}


def search(
    sample: Sample, validation: Sample, anomalous: np.ndarray, seed: int, listener: Listener
) -> tuple[TrackVaeSettings, pl.DataFrame]:
    """The best settings by F1, and each trial. One setting changes at a time, and a tie keeps the earlier value."""
    trials: dict[TrackVaeSettings, dict[str, float]] = {}

    def f1(choice: dict[str, Any]) -> float:
        settings = _settings_of(choice)
        if settings not in trials:
            autoencoder, training_errors = fit(sample, settings, seed, listener)
            errors = autoencoder.errors(validation.columns(settings), validation.lengths) * validation.discounts
            found = errors > scan_threshold(errors, training_errors)
            trials[settings] = {"f1": f1_score(anomalous, found), "accuracy": accuracy_score(anomalous, found)}
        return trials[settings]["f1"]

    best = _BASELINE
    for name, values in _ALTERNATIVES.items():
        alternatives = [best | {name: value} for value in values]
        best = max([best, *alternatives], key=f1)
    rows = [settings.model_dump(exclude={"types"}) | metrics for settings, metrics in trials.items()]
    return _settings_of(best), pl.DataFrame(rows)


def _settings_of(choice: dict[str, Any]) -> TrackVaeSettings:
    inputs = choice["features"] * choice["window"]
    latent = max(round(inputs * choice["latent_share"]), 1)
    return TrackVaeSettings(
        features=choice["features"], window=choice["window"], scaler=choice["scaler"], latent=latent
    )


def feature_ranking(validation: Sample, anomalous: np.ndarray, seed: int) -> dict[str, float]:
    """A random forest's importances, from each trajectory's mean of each feature."""
    starts = np.cumsum(validation.lengths) - validation.lengths
    means = np.add.reduceat(validation.table, starts) / validation.lengths[:, None]
    importances = RandomForestClassifier(random_state=seed).fit(means, anomalous).feature_importances_
    return {ALL_FEATURES[index]: round(float(importances[index]), 4) for index in np.argsort(-importances)}
