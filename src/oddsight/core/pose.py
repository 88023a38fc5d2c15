"""Skeletons: x, y and confidence for each of the 17 COCO joints."""

from typing import Protocol

import numpy as np
import polars as pl

JOINTS = 17
POSE = pl.Array(pl.Float32, 3 * JOINTS)
LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_ELBOW, LEFT_WRIST = 5, 6, 7, 9
LEFT_HIP, RIGHT_HIP, LEFT_ANKLE, RIGHT_ANKLE = 11, 12, 15, 16
BONES = (
    *((0, 1), (0, 2), (1, 3), (2, 4), (0, 5), (0, 6)),
    *((5, 6), (5, 7), (7, 9), (6, 8), (8, 10), (5, 11), (6, 12)),
    *((11, 12), (11, 13), (13, 15), (12, 14), (14, 16)),
)
STANDING_Y = np.array([0.085, 0.065, 0.065, 0.075, 0.075, *np.repeat([0.19, 0.35, 0.48, 0.5, 0.72, 0.93], 2)], "f4")
"""How far below the top of the head each joint of an upright person is, in body heights."""


class PoseNetwork(Protocol):
    size: tuple[int, int]
    """The width and height of its input."""

    def joints(self, crops: np.ndarray) -> np.ndarray:
        """From RGB pictures of one upright person each to (people, 17, 3), in the pictures' pixels."""


def joints_of(poses: pl.Series) -> np.ndarray:
    """Positions of shape (rows, 17, 2): NaN for a joint that is unseen, and for a row with no pose."""
    values = poses.to_numpy().reshape(-1, JOINTS, 3)
    seen = (values[..., 2:] > 0) & poses.is_not_null().to_numpy()[:, None, None]
    return np.where(seen, values[..., :2], np.float32("nan"))


def pose_column(values: np.ndarray) -> pl.Series:
    """From an array of shape (rows, 17, 3). A joint without a position or without confidence becomes unseen."""
    seen = np.isfinite(values).all(axis=2, keepdims=True) & (values[..., 2:] > 0)
    return pl.Series("pose", np.where(seen, values, (np.nan, np.nan, 0)).astype("f4").reshape(-1, 3 * JOINTS), POSE)
