"""How often SigLIP may be asked."""

import numpy as np

from oddsight.analysers.scene.settings import LOOKS


class LookBudget:
    """A token bucket, so that a restless scene cannot keep the network running."""

    def __init__(self) -> None:
        self._looks, self._counted_s = LOOKS.burst, -np.inf

    def take(self, t: float, spare: float = 0) -> bool:
        """Whether a look may be had now, and leave `spare` looks for better cues."""
        self._looks = min(self._looks + (t - self._counted_s) / LOOKS.every_s, LOOKS.burst)
        self._counted_s = t
        if self._looks < 1 + spare:
            return False
        self._looks -= 1
        return True
