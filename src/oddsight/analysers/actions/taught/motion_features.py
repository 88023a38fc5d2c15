"""What a frozen picture network sees, and how that changes from frame to frame.

A few hundred clips are too few to learn motion from pictures, so it is handed to the trained layers ready made.
"""

import torch
from torch import Tensor, nn

_FRAMES_PER_STEP = 5
_FLOOR = 0.01
"""Added before the logarithm, since many features are 0."""


class MotionFeatures(nn.Module):
    def __init__(self, channels: int, keeps_maps: bool = False) -> None:
        super().__init__()
        self._keeps_maps = keeps_maps
        self.channels = channels * (3 if keeps_maps else 4)
        self.standardise = nn.BatchNorm1d(self.channels, affine=False, momentum=None)

    def forward(self, maps: Tensor) -> Tensor:
        """From (batch, time, channels, height, width), to fewer steps of time, and no height or width unless kept.

        Each channel gives its level, how much it changes, how jerky that change is, and its largest change.
        """
        change = _differences(maps)
        parts = [maps, change.abs(), _differences(change).abs()]
        if not self._keeps_maps:
            parts = [*(part.mean(dim=(3, 4)) for part in parts), change.abs().amax(dim=(3, 4))]
        level, change, jerk, *peak = ((_averaged(part) + _FLOOR).log() for part in parts)
        features = torch.cat([level, change, jerk - change, *peak], dim=2).transpose(1, 2)
        standard = self.standardise(features.flatten(2))
        # What never varied in training, as motion among still pictures, would be noise to the layers above.
        varies = self.get_buffer("standardise.running_var")[:, None] > self.standardise.eps
        return (standard * varies).reshape(features.shape).transpose(1, 2)


def _differences(steps: Tensor) -> Tensor:
    """From the step before. The first is compared with the second."""
    return steps - torch.cat([steps[:, 1:2], steps[:, :-1]], dim=1)


def _averaged(frames: Tensor) -> Tensor:
    return torch.stack([some.mean(dim=1) for some in frames.split(_FRAMES_PER_STEP, dim=1)], dim=1)
