"""Where people usually spend time, as in a queue. A long stay there counts for less."""

import cv2
import numpy as np

from oddsight.analysers.trajectory.track_vae.paths import EvenPaths, Gait
from oddsight.analysers.trajectory.track_vae.settings import TRACK_VAE
from oddsight.geometry.terrain import Layer


def dwell_map(paths: EvenPaths, gait: Gait) -> Layer:
    """The logarithm of the time that a visitor spends in each cell, over that in the usual cell. It is never under 0.

    A cell is about one step wide.
    """
    layer = Layer.of_cell_size(paths.points, gait.usual_speed * gait.period_s, TRACK_VAE.most_dwell_cells)
    cells = layer.cells(paths.points)
    inside = ((cells >= 0) & (cells < len(layer.values))).all(axis=1)
    tracks = np.repeat(np.arange(len(paths.lengths)), paths.lengths)
    visits, steps = np.unique(np.column_stack([cells, tracks])[inside], axis=0, return_counts=True)
    steps = np.minimum(steps, TRACK_VAE.most_dwell_steps)

    def total(values: np.ndarray) -> np.ndarray:
        totals = np.zeros_like(layer.values)
        np.add.at(totals, (visits[:, 1], visits[:, 0]), values)
        return cv2.GaussianBlur(totals, (0, 0), TRACK_VAE.dwell_blur_cells)

    prior = TRACK_VAE.dwell_prior_visits
    ratios = (total(steps / steps.mean()) + prior) / (total(np.ones(len(steps))) + prior)
    return Layer(np.log(np.maximum(ratios, 1)), layer.to_cells)


def discounts(paths: EvenPaths, dwell: Layer | None) -> np.ndarray:
    """The factor on each trajectory's error, from the share of its time that the places do not explain."""
    if dwell is None:
        return np.ones(len(paths.lengths), "f4")
    unexplained = paths.totals(np.exp(-dwell.at(paths.points))) / paths.lengths
    return (unexplained**TRACK_VAE.dwell_exponent).astype("f4")
