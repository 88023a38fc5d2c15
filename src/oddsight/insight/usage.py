"""How one camera's space is used: presence, dwell, visits, trips and occupancy.

`rows` has `person`, a number for each track; `clip` and `t`; the place `px`, `py`; the same as the report draws
it, `across` and `down`; and `step_s`, the time that each row stands for.
A person's rows lie together, in order of time.
"""

import numpy as np
import polars as pl

from oddsight.insight.settings import INSIGHT

_INSTANT_S = 1e-3
"""Times closer than this are the same."""
_NINTHS = np.array(
    [[f"{row} {column}" for column in ("left", "centre", "right")] for row in ("top", "middle", "bottom")]
)


def heat(rows: pl.DataFrame) -> pl.DataFrame:
    """For each square cell, its middle, how many people came through, and the seconds spent there standing still."""
    outliers = INSIGHT.heat_outlier_share
    low, high = np.quantile(rows.select("px", "py").to_numpy(), [outliers, 1 - outliers], axis=0)
    cell = float(f"{max((high - low).max(), 1) / INSIGHT.heat_cells:.2g}")
    step_s = max(float(np.median(rows["step_s"])), 0.01)
    lag = max(round(INSIGHT.speed_window_s / step_s), 1)
    moved = (pl.col("px").diff(lag) ** 2 + pl.col("py").diff(lag) ** 2).sqrt()
    same_person = pl.col("person").diff(lag) == 0
    still = (moved < INSIGHT.still_heights_per_s * pl.col("height") * pl.col("t").diff(lag)) & same_person
    return (
        rows.lazy()
        .with_columns(still=still.fill_null(False))
        .group_by(x=(pl.col("px") // cell + 0.5) * cell, y=(pl.col("py") // cell + 0.5) * cell)
        .agg(
            people=pl.col("person").n_unique(),
            present_s=pl.col("step_s").sum(),
            still_s=(pl.col("step_s") * pl.col("still")).sum(),
        )
        .with_columns(cell=cell)
        .sort("x", "y")
        .collect()
    )


def visits(stays: pl.DataFrame) -> pl.DataFrame:
    """`stays` are the rows inside zones, each with its `zone`, `visit` and that visit's `start`."""
    return (
        stays.sort("t")
        .group_by("zone", "recording", "visit")
        .agg(
            pl.col("clip", "track", "^time$").first(),
            entered_s=pl.col("clip_t").first(),
            dwell_s=(pl.col("t") + pl.col("step_s") - pl.col("start")).max(),
        )
        .sort("zone", "recording", "visit")
        .drop("recording", "visit")
    )


def zone_summary(visited: pl.DataFrame, zones: list[str], people: int) -> pl.DataFrame:
    dwell = pl.col("dwell_s")
    totals = visited.group_by("zone").agg(
        visits=pl.len(),
        visitors=pl.struct("clip", "track").n_unique(),
        median_dwell_s=dwell.median(),
        longest_dwell_s=dwell.max(),
        total_dwell_s=dwell.sum(),
    )
    every_zone = pl.DataFrame({"zone": zones}, {"zone": pl.String})
    summary = every_zone.join(totals, on="zone", how="left", maintain_order="left")
    summary = summary.with_columns(pl.col("visits", "visitors", "total_dwell_s").fill_null(0))
    return summary.with_columns(percent_of_tracks=100 * pl.col("visitors") / people)


def trips(rows: pl.DataFrame, stays: pl.DataFrame, zones: int) -> pl.DataFrame:
    """From the first zone that each person visited to the last. With under two zones, between ninths of the scene."""
    if zones < 2:
        stays = _ends_by_ninth(rows)
    zone = pl.col("zone")
    ends = stays.sort("t", "zone").group_by("person").agg(origin=zone.first(), destination=zone.last())
    ends = rows.select(pl.col("person").unique()).join(ends, on="person", how="left").fill_null("(no zone)")
    return (
        ends.group_by("origin", "destination")
        .agg(tracks=pl.len())
        .sort("tracks", "origin", "destination", descending=[True, False, False])
    )


def _ends_by_ninth(rows: pl.DataFrame) -> pl.DataFrame:
    """Each person's first and last row, with the ninth of the scene that it is in as its `zone`."""
    ends = rows.filter(pl.col("person").is_first_distinct() | pl.col("person").is_last_distinct())

    def third(axis: str) -> np.ndarray:
        extent = np.quantile(rows[axis], [INSIGHT.scene_outlier_share, 1 - INSIGHT.scene_outlier_share])
        return np.digitize(ends[axis], np.interp([1, 2], [0, 3], extent))

    return ends.with_columns(zone=_NINTHS[third("down"), third("across")])


def occupancy(rows: pl.DataFrame, stays: pl.DataFrame, watched: np.ndarray) -> pl.DataFrame:
    """The mean and the most present in each period of `axis_s`. `watched` has the start and end of each recording."""
    edges = _period_edges(watched)
    watched_s = np.diff(time_covered(watched[:, 0], watched[:, 1], edges))
    span = {"start": pl.col("axis_s").min(), "end": (pl.col("axis_s") + pl.col("step_s")).max()}
    spans_by_zone = {"(whole view)": rows.group_by("person").agg(**span)}
    for (zone,), in_zone in stays.sort("zone").group_by("zone", maintain_order=True):
        spans_by_zone[zone] = in_zone.group_by("recording", "visit").agg(**span)
    tables = []
    for zone, spans in spans_by_zone.items():
        starts, ends = np.sort(spans["start"]), np.sort(spans["end"])
        most = _most_present(starts, ends, edges)
        mean = np.diff(time_covered(starts, ends, edges)) / np.maximum(watched_s, 1e-9)
        table = pl.DataFrame({"zone": zone, "from_s": edges[:-1], "mean": np.minimum(mean, most), "most": most})
        tables.append(table.filter(watched_s > _INSTANT_S))
    return pl.concat(tables)


def _period_edges(watched: np.ndarray) -> np.ndarray:
    """The edges of the round periods that cover the recordings."""
    span_s = watched.max() - watched.min()
    fitting_s = [one for one in INSIGHT.occupancy_periods_s if span_s / one <= INSIGHT.max_occupancy_periods]
    period_s = min(fitting_s, default=INSIGHT.occupancy_periods_s[-1])
    indices = [np.arange(start // period_s, end / period_s + 1) for start, end in watched]
    return np.unique(np.concatenate(indices)) * period_s


def _most_present(starts: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """In each period. The highest count is at the period's start, or at the start of a span."""
    moments = np.r_[starts, edges[:-1]]
    counts = np.searchsorted(starts, moments + _INSTANT_S) - np.searchsorted(ends, moments + _INSTANT_S)
    most = np.zeros(len(edges), int)
    np.maximum.at(most, np.searchsorted(edges, moments, side="right") - 1, counts)
    return most[:-1]


def time_covered(starts: np.ndarray, ends: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The total length of the spans up to each moment."""

    def since(times: np.ndarray) -> np.ndarray:
        times = np.sort(times) - moments[0]
        passed = np.searchsorted(times, moments - moments[0])
        return passed * (moments - moments[0]) - np.r_[0, np.cumsum(times)][passed]

    return since(starts) - since(ends)
