"""The tuned constants of camera calibration and of terrain maps."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeometrySettings:
    """All were chosen by judgement; those of calibration with PETS 2009 and TUD Campus as development sets.

    A `share` is from 0 to 1. A focal length in `widths` is a multiple of the picture's width.
    """

    max_distance_camera_heights: float = 60.0
    """A place further away is unknown: it is within about a degree of the horizon, where a pixel spans metres."""
    usual_focal_widths: float = 1.0
    """The focal length that is preferred where the data cannot tell."""
    focal_range_widths: tuple[float, float] = (0.4, 4)
    """The shortest and the longest that are tried."""
    focals_tried: int = 25
    """With marked points. Every second one is tried with people."""
    focal_prior_weight: float = 0.02
    """How strongly the usual focal length is preferred."""

    # From marked points.
    min_points_for_distortion: int = 7
    """With fewer, the lens is taken to have no distortion."""
    distortion_range: tuple[float, float] = (-0.1, 0.6)
    """The radial distortions that are tried, as the share by which undistorting moves the picture's corner."""
    distortions_tried: int = 71
    """Evenly spaced over that range."""
    distortion_error_share: float = 0.6
    """A distortion is used only if it cuts the points' error to less than this share."""
    max_point_error_share: float = 0.08
    """The points are refused if one is further off than this share of the picture that they span."""
    max_floor_stretch: float = 1.6
    """The page refuses points by which a metre one way is that many times a metre the other, at any focal length."""
    collinear_share: float = 0.01
    """Points lie on a line if they spread across it by no more than this share of their spread along it."""

    # From people.
    tilt_range_deg: tuple[float, float] = (-10, 70)
    """The downward tilts of the camera that are tried."""
    tilt_step_deg: float = 0.5
    """The step between them."""
    usual_tilt_rad: float = 0.35
    """People who are all at one distance tell nothing of the tilt, so this one breaks the tie."""
    tilt_prior_weight: float = 0.003
    """How strongly, for each radian."""
    near_horizon_rad: float = 0.02
    """A tilt is penalised for feet that it puts less than this far below the horizon."""
    max_height_log_error: float = 0.2
    """The most that one person's height counts against a tilt, so that children and bad boxes matter little."""
    max_speed_log_error: float = 0.5
    """The same for one speed and a focal length."""
    min_walking_m_per_s: float = 0.4
    """Slower people are not used for the focal length."""
    min_walking_rows: int = 10
    """Nor are fewer walkers than this."""

    # Terrain.
    drawn_terrain_cells: int = 256
    """The side of the grid for areas that the user drew."""
    learned_terrain_cells: int = 128
    """The side of the grid for walkable ground that is learned from tracks."""
    terrain_extent_ratio: float = 1.5
    """A grid is this many times as wide as the points that it holds."""
    terrain_outlier_share: float = 0.001
    """The points at each extreme that do not count toward that width."""
    terrain_blur_cells: float = 1.5
    """The standard deviation with which the tracks' visits are spread."""


GEOMETRY = GeometrySettings()
