"""The settings of `tsgad`: those that users give with `--set`, and its tuned constants."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import PositiveFloat

from oddsight.learning.calibration import TailPrior
from oddsight.learning.holdout import RandomShare
from oddsight.learning.settings import Settings


class TsgadSettings(Settings):
    size: Literal["small", "paper"] = "small"
    effort: PositiveFloat = 1.0
    """Multiplies the length of training."""
    branch: Literal["both", "pose", "trajectory"] = "both"
    pose_score: Literal["api", "elbo"] = "elbo"
    """The distance from the aggregated parameters of the training set, or the negative evidence lower bound."""


@dataclass(frozen=True)
class TsgadTuning:
    """Each value was chosen by judgement. Those that the paper fixes stay beside their code."""

    # Windows
    stride_s: float = 0.25
    """A window ends this often."""
    longest_gap_s: float = 1.0
    """Joints are interpolated across a gap of up to this long."""
    fewest_seen_frames: int = 6
    """A window with fewer frames of pose, or of path before the forecast, is not scored."""
    pose_scale: float = 3
    """Poses in body heights are multiplied by this, which brings their spread near 1."""

    # Training
    holdout: RandomShare = field(default=RandomShare(0.15, most_rows=12_000))
    """The tracks whose windows normalise and calibrate the scores."""
    fewest_held_out_paths: int = 5
    """With fewer, all windows are used for that."""
    fewest_windows: int = 20
    """A branch refuses to learn from fewer."""
    most_aggregated_windows: int = 12_000
    """The aggregated parameters are a mean over at most this many."""
    reconstruction_spread: float = 0.1
    """The standard deviation that the decoder's likelihood assumes, in scaled body heights."""
    pose_steps: int = 400
    """This and the fields down to `path_learning_rate` are for `size=small`."""
    fewest_windows_per_pose_step: float = 3
    """A small training set gets fewer steps."""
    pose_batch: int = 96
    path_steps: int = 1000
    most_path_steps_per_moment: float = 2
    """A small training set gets fewer steps."""
    path_learning_rate: float = 0.003
    largest_path_error: float = 1
    """In squared body heights. A larger error is a tracker's jump, and teaches nothing."""

    # Scoring
    tail_prior: TailPrior = field(default=TailPrior(0.5, 0.5, 10))
    """The peaks of the fused score, before any are seen."""
    alert_ratio: float = 2
    """An alert needs the leading signal to be this many times its usual value."""


TSGAD = TsgadTuning()
