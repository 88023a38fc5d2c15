"""Who is involved in what a part of the picture shows."""

import numpy as np

from oddsight.core.scene import Objects, People
from oddsight.geometry import boxes

_INVOLVED_SHARE = 0.25


def tracks_in(box: np.ndarray, *groups: People | Objects) -> list[int]:
    """Of those who fill much of the box, or lie largely within it. The greatest overlap comes first."""
    ids = np.concatenate([group.ids[group.has_track] for group in groups])
    corners = np.concatenate([group.boxes[group.has_track] for group in groups])
    shares = np.maximum(boxes.covered(corners, box[None])[:, 0], boxes.covered(box[None], corners)[0])
    return [int(ids[index]) for index in np.argsort(-shares, kind="stable") if shares[index] > _INVOLVED_SHARE]
