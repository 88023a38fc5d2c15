"""What the parts of the scene analyser share in reporting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddsight.analysers.frames import TrackedFrame
from oddsight.core.findings import RULE_SCORE
from oddsight.core.observations import SCENE, Observation
from oddsight.geometry import boxes
from oddsight.networks.outputs import sigmoid

_INVOLVED_SHARE = 0.3


def observed(
    kind: str, start_s: float, end_s: float, box: np.ndarray, log_odds: float, tracks: Sequence[int] = ()
) -> list[Observation]:
    """A cue for each track, or one with none."""
    x1, y1, x2, y2 = box.tolist()
    chance = float(sigmoid(log_odds))
    observation = Observation(
        source=SCENE,
        kind=kind,
        start=start_s,
        end=end_s,
        score=RULE_SCORE * chance,
        of_people=kind in ("fall", "collision"),
        region=(x1, y1, x2, y2),
        signal="recognised",
        is_cue=True,
        measured=chance,
        usual=0.5,
        unit="probability",
    )
    return [replace(observation, track=track) for track in tracks] or [observation]


def tracks_at(now: TrackedFrame, box: np.ndarray) -> list[int]:
    """Of those who fill much of the box, or lie mostly within it. The greatest overlap comes first."""
    ids, corners = (
        np.concatenate([getattr(some, name)[some.has_track] for some in (now.people, now.objects)])
        for name in ("ids", "boxes")
    )
    shares = np.maximum(boxes.covered(corners, box[None])[:, 0], boxes.covered(box[None], corners)[0])
    return [int(ids[index]) for index in np.argsort(-shares, kind="stable") if shares[index] > _INVOLVED_SHARE]
