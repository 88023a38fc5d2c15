"""The settings of `dcmu`: those that users give with `--set`, and its tuned constants."""

from dataclasses import dataclass, field

from pydantic import Field

from oddsight.learning.calibration import TailPrior
from oddsight.learning.holdout import Folds
from oddsight.learning.settings import Settings


class DcmuSettings(Settings):
    step_s: float | None = Field(default=None, ge=0.02, le=3600)
    """None: 0.4 s, or the tracks' own step if they are much sparser."""
    seen: int = Field(default=8, ge=2, le=64)
    ahead: int = Field(default=12, ge=1, le=64)
    modes: int = Field(default=20, ge=1, le=64)
    context: bool = True
    joint: bool = True
    """Whether the motion encoder goes on learning once the context joins."""
    calibration: float = Field(default=0.1, ge=0)
    effort: float = Field(default=1.0, gt=0, le=100)
    pace_limit: bool = True
    """Whether irregularity compares an object with a forecast at a normal speed."""


@dataclass(frozen=True)
class DcmuTuning:
    """Unless a field says otherwise, its value was chosen by judgement. A unit is the network's: about a metre."""

    # Steps and units
    step_s: float = 0.4
    """The step of the ETH/UCY benchmark."""
    sparse_step_s: float = 1.2
    """Tracks with a longer step keep their own."""
    walking_units_per_step: float = 0.45
    """Where there are no boxes, the unit is scaled so that the upper quartile of the steps is this long."""
    largest_metre_unit_m: float = 2.5
    """Tracks in metres use the metre, unless that scaling gives at least this, as for vehicles."""

    # Inputs
    neighbour_reach_units: float = 8.0
    """Neighbours farther away are left out."""
    appearance_age_s: float = 2.0
    """An older appearance vector is left out."""
    young_track_steps: tuple[float, float] = (0.3, 2)
    """A track between these ages is extrapolated backward."""
    young_speed_exponent: float = 0.3
    """Its speed is scaled by its share of the greater age, to this power."""
    fewest_map_tracks: int = 20
    """With fewer, no map of where people walk is learned for a camera."""
    most_map_points: int = 50_000
    """Of each recording."""

    # Training
    holdout: Folds = field(default=Folds(8, run_length=2))
    """Runs of two put tracks of both halves of the maps in each fold."""
    held_out_fold: int = 1
    """The fold that is held out, where no validation set is given."""
    most_training_windows: int = 80_000
    most_held_out_windows: int = 2500
    fewest_training_windows: int = 30
    batch: int = 128
    epochs: int = 80
    step_limits: tuple[int, int] = (600, 7000)
    """The steps of both stages together stay within these, before `effort` multiplies them."""
    motion_stage_share: float = 0.3
    """The share of the steps that train motion alone."""
    motion_learning_rate: float = 3e-3
    context_learning_rate: float = 2e-3
    weight_decay: float = 0.02
    patience_checks: int = 7
    final_error_weight: float = 0.5
    """This and the next two weigh terms of the loss, beside the closest mode's mean error."""
    expected_error_weight: float = 0.1
    likelihood_weight: float = 0.1

    # Augmentation. A share is of the windows.
    speed_change_share: float = 0.5
    log_speed_changes: tuple[float, float] = (-0.3, 0.7)
    """The range of the logarithm of the factor on speeds."""
    jitter_share: float = 0.3
    most_jitter_units: float = 0.05
    shortened_share: float = 0.12
    map_share: float = 0.5
    """The others lose their map."""
    appearance_share: float = 0.5
    """The others lose their appearance."""

    # Calibration
    region_chance: float = 0.9
    """Covariances are widened until the region with this chance holds that share of the held-out points."""
    widening_limits: tuple[float, float] = (0.5, 4)
    fewest_widening_points: int = 50
    """With fewer held-out points, a step is not widened."""
    most_widening_points: int = 1500
    most_calibration_rows: int = 200_000
    """Of each recording."""
    enough_peaks: int = 600
    """Once a camera has this many held-out peaks of irregularity, its other recordings are skipped."""
    pooled_peaks: int = 10
    """This many quantiles of all cameras' peaks join those of each."""
    tail_prior: TailPrior = field(default=TailPrior(1.0, 0.4, 10))
    """The peaks of irregularity, before any are seen."""

    # Recalibration at a new scene
    recalibration_steps: int = 2
    """A track offers a forecast to be checked once in this many steps."""
    recalibration_first_forecasts: int = 800
    """This many of those are all checked."""
    recalibration_one_in: int = 16
    """After that only one in this many is, since a check takes far longer than a forecast."""
    recalibration_claims: int = 400
    """The factor on the covariances follows this many of the latest checks."""
    recalibration_prior_claims: float = 20
    """What was learned counts for this many checks."""

    # Irregularity
    normal_speed_quantile: float = 2 / 3
    """A history is slowed to this quantile of the training steps before it is forecast."""
    measurements_per_step: int = 3
    step_noise_units: float = 0.06
    """No tracker is surer of a step than this, so the observed and the forecast step are both widened by it."""
    alert_error_units: float = 0.35
    """An alert needs the step to miss its forecast by this much."""


DCMU = DcmuTuning()
