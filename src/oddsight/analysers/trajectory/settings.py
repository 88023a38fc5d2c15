"""The tuned constants that the trajectory methods share: thresholds, smoothing, and the calibration of plug-ins."""

from dataclasses import dataclass, field

from oddsight.learning.holdout import Folds


@dataclass(frozen=True)
class ScoringSettings:
    """The smoothing was set on the development halves of ShanghaiTech and Avenue, and the rest by judgement."""

    passage_s: float = 10.0
    """Chances are counted per passage, which is one object during one stretch of this length."""
    lowest_threshold: float = 2.0
    """However quiet a camera is, a lower score raises no alert."""
    threshold_standard_errors: float = 1.0
    """The threshold lies this far above its estimate. It was set on the simulated days of benchmarks/dial.py."""
    passages_per_tail_peak: float = 20
    prior_tail_peaks: float = 5
    """For that error, a tail counts as fitted to one passage in the first number, and the second number more."""
    assumed_passages_per_day: int = 20_000
    """The least traffic that is assumed for the part of a day that a camera has not been watched yet."""

    track_smoothing_s: float = 1.0
    """The standard deviation of the two-sided smoothing along a track."""
    frame_smoothing_s: float = 0.3
    """The same for the scores of frames."""
    causal_track_memory_s: float = 5.0
    """With `--causal`, a track's score is at least its mean over this long."""
    causal_frame_decay_s: float = 0.25
    """With `--causal`, a frame's score falls by at most a factor of e in this time."""
    causal_frame_mean_s: float = 0.5
    """That score is then averaged with its mean over this long."""

    plugin_holdout: Folds = field(default=Folds(5))
    """One of these folds of the tracks calibrates a plug-in's scores."""
    plugin_prior_peaks: float = 5
    """The strength of the prior on the tail of a plug-in's scores."""


SCORING = ScoringSettings()
