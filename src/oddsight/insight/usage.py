"""How one camera's space is used: presence, dwell, visits, trips and occupancy.

`rows` has `person`, a number for each track; `clip` and `t`; the place `px`, `py`; the same as the report draws
it, `across` and `down`; and `step_s`, the time that each row stands for.
A person's rows lie together, in order of time.
"""

import numpy as np
import polars as pl

_HEAT_CELLS = 64
_STILL_HEIGHTS_PER_S = 0.2
_PERIODS_S = (1, 2, 5, 10, 30, 60, 300, 900, 3600, 21_600, 86_400)
_MOST_PERIODS = 500
_NINTHS = np.array(
    [[f"{row} {column}" for column in ("left", "centre", "right")] for row in ("top", "middle", "bottom")]
)


def heat(rows: pl.DataFrame) -> pl.DataFrame:
    """For each square cell, its middle, how many people came through, and the seconds spent there standing still."""
    low, high = np.quantile(rows.select("px", "py").to_numpy(), [0.001, 0.999], axis=0)
    cell = float(f"{max((high - low).max(), 1) / _HEAT_CELLS:.2g}")
    # Speed over about a second, since jitter from frame to frame is faster than a stroll.
    back = max(round(1 / max(float(np.median(rows["step_s"])), 0.01)), 1)
    moved = (pl.col("px").diff(back) ** 2 + pl.col("py").diff(back) ** 2).sqrt()
    still = (moved < _STILL_HEIGHTS_PER_S * pl.col("height") * pl.col("t").diff(back)) & (
        pl.col("person").diff(back) == 0
    )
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
        visits=pl.len(), visitors=pl.struct("clip", "track").n_unique(), median_dwell_s=dwell.median(),
        longest_dwell_s=dwell.max(), total_dwell_s=dwell.sum(),
    )  # fmt: skip
    every = pl.DataFrame({"zone": zones}, {"zone": pl.String}).join(
        totals, on="zone", how="left", maintain_order="left"
    )
    return every.with_columns(pl.col("visits", "visitors", "total_dwell_s").fill_null(0)).with_columns(
        percent_of_tracks=100 * pl.col("visitors") / people
    )


def trips(rows: pl.DataFrame, stays: pl.DataFrame, zones: int) -> pl.DataFrame:
    """From the first zone that each person visited to the last. With under two zones, between ninths of the scene."""
    if zones < 2:
        ends = rows.filter(pl.col("person").is_first_distinct() | pl.col("person").is_last_distinct())
        x, y = (
            np.digitize(ends[axis], np.interp([1, 2], [0, 3], np.quantile(rows[axis], [0.01, 0.99])))
            for axis in ("across", "down")
        )
        stays = ends.with_columns(zone=_NINTHS[y, x])
    ends = (
        stays.sort("t", "zone").group_by("person").agg(origin=pl.col("zone").first(), destination=pl.col("zone").last())
    )
    ends = rows.select(pl.col("person").unique()).join(ends, on="person", how="left").fill_null("(no zone)")
    return (
        ends.group_by("origin", "destination")
        .agg(tracks=pl.len())
        .sort("tracks", "origin", "destination", descending=[True, False, False])
    )


def occupancy(rows: pl.DataFrame, stays: pl.DataFrame, watched: np.ndarray) -> pl.DataFrame:
    """The mean and the most present in each period of `axis_s`. `watched` has the start and end of each recording."""
    span_s = watched.max() - watched.min()
    period_s = next((period for period in _PERIODS_S if span_s / period <= _MOST_PERIODS), _PERIODS_S[-1])
    edges = (
        np.unique(np.concatenate([np.arange(start // period_s, end / period_s + 1) for start, end in watched]))
        * period_s
    )
    watched_s = np.diff(_time_covered(watched[:, 0], watched[:, 1], edges))
    spans = {"start": pl.col("axis_s").min(), "end": (pl.col("axis_s") + pl.col("step_s")).max()}
    present = {"(whole view)": rows.group_by("person").agg(**spans)}
    present |= {
        zone: own.group_by("recording", "visit").agg(**spans)
        for (zone,), own in stays.sort("zone").group_by("zone", maintain_order=True)
    }
    tables = []
    for zone, stay in present.items():
        starts, ends = np.sort(stay["start"]), np.sort(stay["end"])
        moments = np.r_[starts, edges[:-1]]
        counts = np.searchsorted(starts, moments + 1e-3) - np.searchsorted(ends, moments + 1e-3)
        most = np.zeros(len(edges), int)
        np.maximum.at(most, np.searchsorted(edges, moments, side="right") - 1, counts)
        mean = np.diff(_time_covered(starts, ends, edges)) / np.maximum(watched_s, 1e-9)
        table = pl.DataFrame(
            {"zone": zone, "from_s": edges[:-1], "mean": np.minimum(mean, most[:-1]), "most": most[:-1]}
        )
        tables.append(table.filter(watched_s > 1e-3))
    return pl.concat(tables)


def _time_covered(starts: np.ndarray, ends: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """The total length of the spans up to each moment."""

    def since(times: np.ndarray) -> np.ndarray:
        times = np.sort(times) - moments[0]
        passed = np.searchsorted(times, moments - moments[0])
        return passed * (moments - moments[0]) - np.r_[0, np.cumsum(times)][passed]

    return since(starts) - since(ends)
