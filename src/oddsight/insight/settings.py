"""The tuned constants of routes, use of space and context."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InsightSettings:
    """All were chosen by judgement. A `share` is from 0 to 1."""

    # Routes.
    max_clustered_paths: int = 2000
    """A random sample of this many is clustered, since the cost grows with the square of their number."""
    max_path_nodes: int = 40
    """A longer path is thinned to this many points."""
    exemplars_per_route: int = 8
    """A path's distance from a route is the mean of its distances from this many of the route's paths."""
    exemplar_reach_share: float = 0.7
    """They are spread over this share of the route's paths, from the most central outward."""
    route_limit_medians: float = 2.5
    """A path fits a route within this many times the median distance of the route's own paths."""
    min_route_share: float = 0.015
    """A cluster with less than this share of the paths holds outliers, and is no route."""
    min_share_route_count: int = 10
    """If the user asks for more routes than this, that share shrinks in proportion."""
    max_automatic_routes: int = 16
    """The most that are found unless the user gives a number."""
    cuts_tried: int = 150
    """At most this many cuts of the dendrogram are compared."""
    min_silhouette: float = 0.25
    """If no cut has this silhouette, all the paths are one route."""
    clear_silhouette: float = 0.7
    """A cut with this silhouette is taken even if one route has most of the paths."""
    branch_route_share: float = 0.9
    """A branch of the dendrogram has the colour of a route that has more than this share of its routed paths."""

    # Use of space.
    heat_cells: int = 64
    """About this many span the longer side of a heat map."""
    heat_outlier_share: float = 0.001
    """The rows at each extreme that do not count toward that side's length."""
    least_watched_h: float = 0.5
    """An hour with less footage says nothing of whether its day is unusual."""
    fewest_like_days: int = 3
    least_daily_spread: float = 0.1
    """The share by which ordinary days differ, however alike those seen were."""
    unusual_day_deviations: float = 3.5
    still_heights_per_s: float = 0.2
    """Someone slower, in their own heights, is standing still."""
    speed_window_s: float = 1
    """Speed is measured over about this long, since jitter from frame to frame is faster than a stroll."""
    scene_outlier_share: float = 0.01
    """The rows at each extreme that do not count toward the extent that is divided into ninths."""
    occupancy_periods_s: tuple[int, ...] = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 21_600, 86_400)
    """Occupancy is given for the shortest of these that needs no more than `max_occupancy_periods`."""
    max_occupancy_periods: int = 500
    """About as many as a chart can show."""

    # Context.
    weather_reading_life_s: int = 3 * 3600
    """How long a weather reading holds if no other follows."""
    max_numeric_levels: int = 10
    """A factor with more different numbers than this is put in ranges."""
    numeric_share: float = 0.9
    """A factor is numeric if this share of its values are numbers."""
    numeric_ranges: int = 4
    """How many ranges. Each has about as many different values."""


INSIGHT = InsightSettings()
