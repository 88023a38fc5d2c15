"""The settings of `track-vae`: those that users give with `--set`, and its tuned constants."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from oddsight.learning.calibration import TailPrior
from oddsight.learning.settings import Settings

FEWEST_POINTS = 5
"""A shorter trajectory is not scored."""


class TrackVaeSettings(Settings):
    features: Annotated[Literal[4, 6, 14], BeforeValidator(int)] = 6
    window: int = Field(default=2, ge=1, le=FEWEST_POINTS)
    scaler: Literal["min-max", "standard"] = "min-max"
    latent: int = Field(default=6, ge=1, le=70)
    types: Literal["best", "A", "B"] = "best"
    """The latent statistics that anomalies are clustered on."""


@dataclass(frozen=True)
class TrackVaeTuning:
    """Each value was set by judgement. They were compared as a whole on simulated anomalies among Grand Central's
    tracks, with other seeds than benchmarks/city.py reports.
    """

    # Trajectories
    period_s: float = 1.0
    """Trajectories are resampled to this step."""
    sparse_step_s: float = 1.5
    """Tracks with at least this step keep their own."""
    fast_quantile: float = 0.95
    """This quantile of all steps' speeds counts as fast."""
    moving_ratio: float = 0.25
    """The usual speed is the median of those over this share of the fast speed."""
    impossible_ratio: float = 2.0
    """A step over this multiple of the fast speed is a tracker's jump."""
    absence_periods: int = 8
    """A longer gap is crossed at the usual speed, and its other time is dropped."""
    stopped_ratio: float = 0.6
    """Tracked positions never stand quite still, so a stop is a speed under this share of the usual."""

    # Training
    most_trajectories: int = 5000
    """The size of the random sample that is learned from."""
    fewest_trajectories: int = 10
    trained_share: float = 0.92
    """The rest of the sample, which is the least usual, is left out of each fit."""
    hidden_units: int = 32
    steps: int = 500
    batch: int = 256
    learning_rate: float = 0.01

    # Places where people stay
    most_dwell_cells: int = 128
    """On each side of a camera's map."""
    most_dwell_steps: int = 10
    """One visit counts for at most this many steps in a cell, so that a single loiterer makes no place usual."""
    dwell_blur_cells: float = 0.7
    dwell_prior_visits: float = 10
    """Each cell starts with this many visits of the usual length."""
    dwell_exponent: float = 5
    """An error grows with a power of the time that is spent, so the share of that time is raised to this."""

    # The threshold
    plateau_factor: float = 3.0
    """The plateau ends at the lowest error whose multiple by this is still reached by enough of those above it."""
    plateau_share: float = 0.6
    """The share that is enough."""
    plateau_peak_ratio: float = 0.9
    """Where no error reaches that share, this much of the highest share is enough."""
    plateau_least_share: float = 0.35
    """A lower share is never enough."""
    plateau_ignored_errors: int = 20
    """The highest share is not sought among this many largest errors, where it is noisy."""
    threshold_factor: float = 2.5
    """The threshold, over the error at which the plateau ends."""
    fewest_plateau_errors: int = 200
    """A scan of fewer trajectories uses the training sample's threshold."""
    threshold_leeway: float = 4.0
    """A scan's threshold may be this many times lower than the training sample's."""
    lowest_threshold_quantile: float = 0.99
    """It may also be as low as this quantile of the training sample's errors."""
    tail_prior: TailPrior = field(default=TailPrior(0.0, 0.5, 5))
    """The logarithms of errors over their median, before any are seen."""

    # Types of anomaly
    fewest_clustered: int = 30
    """Fewer distinct anomalies are not clustered, and each keeps the kind that its own path gives."""
    most_clustered: int = 3000
    """k-means is fitted on at most this many."""
    cluster_kind_share: float = 0.9
    """A cluster takes a kind that this share of its members have."""


TRACK_VAE = TrackVaeTuning()
