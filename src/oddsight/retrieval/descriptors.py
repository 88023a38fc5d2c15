"""A sighting's crops as numbers: what they show, their colours by name, and what tells one person from another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oddsight.networks.recognisers import Encoders
from oddsight.retrieval import colours
from oddsight.retrieval.encoders import ReidNetwork, crop_vector
from oddsight.retrieval.products import quantised

SEMANTIC_LENGTH, SEMANTIC_GAIN, APPEARANCE_GAIN = 768, 1.5, 3.0
_VERSION = 2
"""Raise it when descriptors change, so that they are made again from the crops."""


class Describer:
    def __init__(self, encoders: Encoders, reid_model: Path | None) -> None:
        self._encoders, self.reid = encoders, reid_model and ReidNetwork(reid_model)
        self.recipe = f"{_VERSION} {self.reid.fingerprint if self.reid else ''}"
        self.layout = np.dtype(
            [
                ("semantic", np.int8, SEMANTIC_LENGTH),
                ("colours", np.uint8, (2, len(colours.COLOURS))),
                ("appearance", np.int8, self.reid.length if self.reid else colours.STRIPES_LENGTH),
            ]
        )

    def appearance(self, bgr: np.ndarray) -> np.ndarray:
        return self.reid.vector(bgr) if self.reid else colours.stripes(bgr)

    def describe(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """One record of `layout`. Only the first crop, which is the best, goes through SigLIP."""
        record = np.zeros(1, self.layout)
        record["semantic"] = quantised(crop_vector(self._encoders, crops[0]), SEMANTIC_GAIN)
        record["colours"] = np.round(255 * np.mean([colours.colour_shares(crop) for crop in crops], axis=0))
        record["appearance"] = quantised(np.mean([self.appearance(crop) for crop in crops], axis=0), APPEARANCE_GAIN)
        return record
