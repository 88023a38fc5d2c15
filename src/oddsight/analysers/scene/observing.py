"""What the parts of the scene analyser share in reporting."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oddsight.core.findings import RULE_SCORE
from oddsight.core.observations import SCENE, Observation
from oddsight.networks.outputs import sigmoid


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
