"""The tuned constants of `density`. Users cannot set them."""

from dataclasses import dataclass, field

from oddsight.learning.calibration import TailPrior
from oddsight.learning.holdout import Folds


@dataclass(frozen=True)
class DensitySettings:
    """Unless a field says otherwise, its value was set by judgement. The values were compared as a whole on simulated
    anomalies in held-out normal tracks, by benchmarks/held_out.py.

    An `alert` field says how large a difference must be to raise an alert. A smaller one still adds to the score.
    A ratio is to the usual value. Lengths are in body heights, or in metres with a calibration.
    """

    # What is kept of a camera
    sample_period_s: float = 0.4
    """One row of a track is kept in each stretch of this length."""
    most_passages: int = 20_000
    """Beyond this many, a random share of the objects is kept."""
    cut_top_px: float = 2
    """A box this near the top or the left of the picture is taken to be cut off."""
    cut_bottom_share: float = 0.99
    """So is a box that reaches beyond this share of the picture's height or width."""
    rider_memory_s: float = 10.0
    """Someone who was on a cycle this recently still is. The detector often misses the cycle."""
    traffic_reach_heights: float = 2.0
    """Someone this near to a vehicle is in traffic."""
    rider_overhang_share: float = 0.2
    """A rider's box may end below the cycle's by this share of the cycle's height."""

    # Combining the signals
    alert_shares: dict[str, float] = field(
        default_factory=lambda: {
            "speed": 0.28,
            "posture": 0.28,
            "class": 0.14,
            "linger": 0.07,
            "hour": 0.05,
            "jolt": 0.05,
            "heading": 0.035,
            "place": 0.035,
            "shape": 0.035,
            "size": 0.025,
        }
    )
    """Each signal's share of the alerts. They add up to 1."""
    score_weights: dict[str, float] = field(
        default_factory=lambda: {
            "irregularity": 1.0,
            "vigour": 0.5,
            "posture": 0.5,
            "place": 0.35,
            "speed": 0.3,
            "class": 0.3,
            "hour": 0.3,
            "size": 0.25,
            "shape": 0.15,
            "jolt": 0.15,
            "heading": 0.1,
            "linger": 0.1,
        }
    )
    """Set on the development halves of ShanghaiTech and Avenue, but for class and hour, which those lack.

    With them about a tenth of normal passages reach a score of 1, and a hundredth reach 2.
    """
    half_trusted_passages: float = 300
    """What a model knows of places counts half in the score if it learned from this many. Set on the same halves."""
    highest_surprise: float = 12.0
    """No one signal counts for more."""
    alert_steps: int = 3
    """A window of fewer steps raises no alert, and gives the posture no velocity."""
    short_window_exponent: float = 0.3
    """Speed and irregularity are scaled by the share of a full window that was seen, to this power."""

    # What an alert needs
    evidence_passages: int = 40
    evidence_periods: int = 9
    """Until a family has made that many passages, in this many periods, only running raises an alert."""
    given_evidence_periods: int = 3
    """In place of that, for footage that the user has given as normal."""
    smallest_alert_px: float = 24
    """A smaller box gives no alert for its speed, shape or posture. Its jitter is too large a part of it."""
    rush_people: int = 3
    rush_share: float = 0.2
    """A rush is that many who run, and this share of those in view. In a station hall, a few always run."""
    rush_relief: float = 2.0
    """In a rush each bears the others out, and the threshold is this much lower. Set on UMN."""
    running_doubt_share: float = 0.5
    """How people walk is known from everywhere, so running bears only this share of a threshold's standard error."""
    steady_half_share: float = 0.5
    """A speed counts only if either half of its window has this share of it. A jump is all in one half."""

    # Calibration
    folds: Folds = field(default=Folds(5))
    """Each object's signals are calibrated with a model of the other folds."""
    tail_priors: dict[str, TailPrior] = field(
        default_factory=lambda: {
            "speed": TailPrior(0.5, 0.6, 30),
            "heading": TailPrior(0.0, 0.3, 5),
            "place": TailPrior(0.0, 0.4, 5),
            "size": TailPrior(0.3, 0.8, 10),
            "shape": TailPrior(0.3, 0.8, 10),
            "jolt": TailPrior(0.0, 0.25, 10),
            "linger": TailPrior(0.0, 0.3, 15),
            "posture": TailPrior(0.5, 0.35, 25),
        }
    )
    """The peaks of each calibrated signal, before any are seen."""
    prior_passages: int = 4
    """The prior value of a usual speed, shape or size counts as this many passages."""

    # Learning from footage that may hold anomalies
    period_s: float = 20.0
    """How often something recurs is counted in periods of this length."""
    anomaly_periods: float = 3
    """Something may fill this many periods and still be left out of training as an anomaly."""
    anomaly_periods_per_day: float = 5
    """Each day of footage adds this many."""
    early_anomaly_periods: float = 20
    """Little footage cannot show that something odd is normal here, so at first it may fill this many more."""
    early_decay_s: float = 600
    """Those extra periods fall by a factor of e with each stretch of footage of this length."""
    anomalous_family_share: float = 0.15
    """Cycles or vehicles that seldom recur are left out if they make up less than this share of the passages."""
    running_ratio: float = 2.0
    """Over this multiple of the walking speed, a person runs on any camera. They are left out, unless that recurs."""

    # Classes
    family_passages: int = 10
    """Cycles and vehicles get a model of their own from this many passages."""
    upright_aspect: float = 0.8
    """Unlabelled objects are taken for people unless most of their boxes are wider than this times their height."""
    unseen_class_chance: float = 0.3
    """The chance of a class that was never seen. It is divided by the square of one more than the passages."""
    class_alert_share: float = 0.02
    """Of all passages."""

    # Hours
    known_hour_h: float = 0.5
    """An hour of the day is scored once it has been watched for this long."""
    neighbouring_hour_share: float = 0.02
    """An hour is credited with this share of its neighbours' traffic, since people come a little early or late."""
    empty_hour_passages: float = 0.1
    """The hours in which nobody came are credited with this many passages in all."""
    hour_alert_ratio: float = 0.05
    """The hour's traffic over the mean of all hours."""

    # Speed
    walking_m_per_s: float = 1.35
    """How fast people walk anywhere."""
    walking_heights_per_s: float = 0.8
    """The same, for people who are 1.7 m tall."""
    on_foot_ratios: tuple[float, float] = (0.45, 1.6)
    """Unknown objects count as pedestrians if their usual speed is within these multiples of the walking speed."""
    prior_speed_spread: float = 0.2
    """The standard deviation of a speed over the usual."""
    moving_ratio: float = 0.3
    """Slower samples teach nothing of the usual speed or heading."""
    still_ratio: float = 0.1
    """Nor do those under this share of the walking speed, which is the jitter of what stands."""
    most_speed_samples: int = 15_000
    """More are thinned evenly."""
    slope_bins: int = 4
    """The usual speed is learned for this many directions, from across the picture to up it."""
    slope_speed_ratios: tuple[float, float] = (0.6, 1.3)
    """The limits of a direction's usual speed."""
    place_speed_excesses: tuple[float, float] = (-0.5, 1)
    """The limits of one sample's effect on a place's usual speed, as a share of it."""
    lowest_place_speed_excess: float = -0.1
    """A place where people dawdle lowers the usual speed by no more than this share."""
    speed_cells: int = 16
    """The side of the grid of usual speeds."""
    speed_blur_cells: float = 0.7
    """The standard deviation of that grid's blur."""
    speed_alert_ratio: float = 1.7
    speed_alert_walking_ratio: float = 1.6
    """A person must also be this much faster than people walk anywhere."""

    # Irregularity, which is the error of a constant-velocity forecast over the usual speed
    prior_irregularity: float = 0.3
    irregularity_offset: float = 0.1
    """Added to the usual value, so that very smooth tracks do not magnify noise."""

    # The box's shape, jolts and size
    prior_aspect: float = 0.38
    """Width over height."""
    prior_aspect_spread: float = 0.2
    """The standard deviation of its logarithm."""
    shape_alert_ratio: float = 2.2
    prior_jolt_per_s: float = 0.15
    """The median difference of a step's velocity from its window's."""
    jolt_alert_ratio: float = 4
    jolt_alert_per_s: float = 0.8
    prior_height_spread: float = 0.1
    """The standard deviation of the logarithm of a height over that which the perspective predicts."""
    most_perspective_samples: int = 5000
    """More are thinned evenly."""
    perspective_iterations: int = 5
    """Rounds of reweighted least squares."""
    perspective_ridge: tuple[float, float] = (3e-3, 1e-4)
    """The penalties on the slopes in x and y. A level camera has none in x."""
    predicted_height_ratios: tuple[float, float] = (0.8, 1.5)
    """A predicted height stays within these multiples of the 2nd and the 98th percentile."""
    shortest_height_ratio: float = 0.9
    """A shorter box, against the prediction, is taken to be partly hidden."""
    size_alert_ratio: float = 1.7

    # Places
    fewest_passages: int = 3
    """With fewer, nothing is learned of places or of the perspective."""
    place_alert_objects: int = 10
    """Fewer objects cannot show where nobody goes, or where nobody stops."""
    far_detour_s: float = 60.0
    far_detour_objects: int = 4
    """This many are enough to show that nobody goes that far from the paths, in time at the usual speed."""
    extent_ratio: float = 1.6
    """The side of the grids, over that of the area in which objects were seen."""
    place_cells: int = 64
    """The side of the grid of visits."""
    place_kernels: tuple[tuple[float, float], ...] = ((0.8, 1), (2, 0.2), (5, 0.02), (12, 2e-3))
    """Standard deviations in cells, and weights. The wide ones keep the density falling far beyond the last visit."""
    path_density_ratio: float = 0.03
    """A cell with a lower density is off the usual paths."""
    detour_weight: float = 2
    """The weight of the time to the nearest path, beside the density."""
    place_alert_detour_s: float = 1.25
    """The time to the nearest path, at the usual speed."""

    # Headings
    heading_cells: int = 16
    """The side of the grid of headings."""
    heading_bins: int = 12
    heading_blur_cells: float = 0.6
    """The standard deviation of that grid's blur."""
    heading_speed_ratio: float = 0.5
    """A slower object's heading is not scored."""
    heading_prior_visits: float = 0.3
    """Added to every heading's count."""
    heading_alert_share: float = 0.02
    """The visits with this heading, over those with the opposite one."""
    heading_alert_visits: float = 10
    """Of the cell, with any heading."""
    main_heading_share: float = 0.4
    """A heading is a main one if it has this share of the visits of its cell's commonest."""
    arrow_share: float = 0.08
    """The report draws a main heading if it has this share of the visits of the commonest in any cell."""

    # Lingering
    linger_window_s: float = 60.0
    """Lost time is measured over this much of a track."""
    linger_window_rows: int = 7
    """A sparse track is measured over this many rows, if that is longer."""
    linger_shortest_s: float = 10.0
    """A younger track is not measured."""
    linger_period_s: float = 2.0
    """How often a track is measured."""
    linger_longest_gap_s: float = 8.0
    """A window with a longer gap is not measured."""
    linger_longest_gap_steps: float = 4
    """A sparse track may have a gap of this many steps."""
    linger_cells: int = 32
    """The side of the grid of usual lost times."""
    linger_blur_cells: float = 0.7
    """The standard deviation of that grid's blur."""
    prior_lost_s: float = 25.0
    """The time that an object loses, before any is seen."""
    prior_lost_visits: float = 8.0
    """That prior counts as this many visits to the whole view."""
    prior_lost_cell_visits: float = 0.5
    """The whole view's value counts as this many visits to each cell."""
    lost_offset_s: float = 5
    """Added to the usual lost time, where another is divided by it."""
    linger_alert_lost_s: float = 20.0
    linger_alert_ratio: float = 1.5
    linger_alert_window_share: float = 0.45

    # Postures
    fewest_pose_points: int = 5
    """A pose with fewer of its 13 points counts as missing."""
    pose_hold_s: float = 0.6
    """A pose stands for the rows after it that have none, so that the rate of pose estimation does not matter."""
    most_posture_samples: int = 20_000
    """More are thinned evenly."""
    most_posture_components: int = 16
    samples_per_posture_component: int = 150
    prior_joint_spreads: tuple[float, float] = (0.08, 0.04)
    """Standard deviations of a joint's x and y about those of an upright body."""
    prior_swing: float = 0.03
    """The mean and the standard deviation of a body part's swing."""
    prior_velocity_spreads_per_s: tuple[float, float] = (0.6, 0.3)
    """Standard deviations of a body's velocity in x and y."""
    least_joint_spread: float = 0.02
    """This and the next two are the least standard deviations of a component."""
    least_swing_spread: float = 0.015
    least_velocity_spread_per_s: float = 0.1
    posture_alert_heights: float = 0.25
    """How far the strangest feature is from its usual value."""
    posture_alert_spreads: float = 4
    """The same, in standard deviations."""


@dataclass(frozen=True)
class RouteSettings:
    """The first two and `whole_extent_share` were set on benchmarks/routes.py, with ShanghaiTech's clips in view."""

    usual_surprise: float = 1.0
    """Only what a route has beyond this adds to the score."""
    score_weight: float = 2.0
    """It is high, since a route is tried once, and the other signals in every passage."""
    alert_share: float = 0.05
    moving_ratio: float = 0.25
    """A sample that is slower than this share of the walking speed adds nothing to a path."""
    most_points: int = 2000
    absent_breaks: float = 40
    """A path is kept up to that many points, and until its object has been gone for this many `BREAK_S`."""
    fewest_paths: int = 30
    most_paths: int = 2000
    most_calibration_paths: int = 1000
    shortest_ratio: float = 0.4
    """The shortest length that is compared, over the median path's."""
    whole_extent_share: float = 0.5
    """Boxes have routes only if the median path is this share of the view. Else their tracks break too often."""
    lengths: int = 18
    length_ratio: float = 1.12
    """Of each length to the one before."""
    points: int = 8
    """To which a stretch is resampled."""
    stride_share: float = 0.3
    most_stretches: int = 24
    """Of one path at one length. They begin that share of the length apart."""
    neighbours: int = 3
    """Two who go together do not make a route usual."""
    searched: int = 12
    """Stretches, among which those neighbours are sought."""
    least_distance_share: float = 0.01
    least_spread: float = 0.2
    tail_prior: TailPrior = field(default=TailPrior(0.0, 0.6, 10))
    alert_ratio: float = 3.0


@dataclass(frozen=True)
class OnlineSettings:
    """Learning while it watches. All were set by judgement."""

    first_refit_s: float = 5.0
    refit_growth: float = 0.5
    """It refits whenever the watched time has grown by this share."""
    longest_refit_gap_s: float = 1800.0
    late_refit_growth: float = 0.05
    """It refits at least that often, until that is less than this share of the watched time."""
    refit_wait_s: float = 0.25
    """How long a live camera waits for a refit, before it goes on with the old scorer."""
    memory_s: float = 21 * 86_400
    """What was learned this long ago counts 1/e as much."""
    learned_after_s: float = 86_400
    busy_learned_after_s: float = 3600
    busy_passages: int = 200
    """A camera counts as learned after a day, or after an hour that saw this many passages."""


DENSITY = DensitySettings()
ONLINE = OnlineSettings()
ROUTES = RouteSettings()
