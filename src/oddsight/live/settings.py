"""The tuned constants of live cameras."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LiveSettings:
    """All were set by judgement, to keep the delay of an alert near a second."""

    late_after_s: float = 0.3
    """Of frames that have waited longer, only the newest may get the detector."""
    overloaded_lag_s: float = 1.5
    """A camera shows as overloaded if its frames wait longer."""
    longest_backlog_s: float = 1.5
    """Recognition skips a frame that is further behind the tracker. It is well within the gap that ends a finding."""
    most_backlog_frames: int = 40
    """With more frames waiting for recognition, the tracker waits too."""
    analyse_every_s: float = 0.55
    """How often the tracks go through the analysers. Each time has a fixed cost."""
    analyse_rules_every_s: float = 0.25
    """The same for a camera with zones or lines."""
    analyse_replay_every_s: float = 2.0
    """The same for a file that is replayed at another speed."""
    idle_busy_share: float = 0.4
    """Search indexes while the threads of the analysis are busy for less than this share of the time."""
    offline_after_s: float = 10.0
    """A stream that is back sooner goes on with its tracks and its open events."""
    overloaded_for_s: float = 10.0
    """How long a camera shows as overloaded after it has lagged or dropped a frame."""
    rate_over_s: float = 10.0
    """The time over which frame rates are measured."""
    longest_clip_s: float = 20.0
    """Not counting `before_s`."""
    pre_roll_s: float = 50.0
    """It holds the longest `before_s` and the longest clip, and the time that an incident takes to confirm."""
    stretch_s: float = 30.0
    """How often tracks are stored."""
    reconnect_s: float = 1.0
    login_retry_s: float = 300.0
    longest_login_retry_s: float = 3600.0
    """The wait after a refused login doubles. Recorders lock an address for half an hour after five to seven."""
    clock_drift_s: float = 1.0
    clock_check_s: float = 60.0
    """A camera's clock is set again if it has drifted from the wall's by `clock_drift_s`, checked this often."""


LIVE = LiveSettings()
