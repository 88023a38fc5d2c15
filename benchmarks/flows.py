"""Route distances against vectorised Shapely, and `flows` on Grand Central and on ten times as much."""

import tempfile
import time
from pathlib import Path

import common
import numpy as np
import polars as pl
import shapely

from oddsight.insight.route_distance import Paths, route_distances

_TRACKS = 2000


def by_shapely(paths):
    nodes = shapely.points(paths.points)
    lines = (
        shapely.linestrings(np.repeat(path, 1 + (len(path) == 1), 0)) for path in map(paths.path, range(len(paths)))
    )
    one_way = np.array([np.add.reduceat(shapely.distance(nodes, line), paths.bounds[:-1]) for line in lines]) / np.diff(
        paths.bounds
    )
    return (one_way + one_way.T) / 2


def main():
    source = common.parser(__doc__).parse_args().data / "grand-central/tracks.parquet"
    tracks = pl.read_parquet(source).sort("track", "t")
    bounds = np.r_[np.flatnonzero(tracks["track"].is_first_distinct()), len(tracks)]
    paths = Paths(tracks.select("x", "y").to_numpy(), bounds).taken(np.arange(_TRACKS))
    route_distances(paths.taken(np.arange(2)))
    results, times_s = [], []
    for way in (route_distances, by_shapely):
        started_s = time.perf_counter()
        results.append(way(paths))
        times_s.append(time.perf_counter() - started_s)
    common.row(
        "Seconds: ours, Shapely; ratio; largest difference",
        *times_s,
        times_s[1] / times_s[0],
        f"{np.abs(results[0] - results[1]).max():.0e}",
    )
    with tempfile.TemporaryDirectory() as scratch:
        days = (
            tracks.with_columns(
                pl.col("track") + 100_000 * day, pl.col("t") + 5000 * day, pl.col("frame") + 125_000 * day
            )
            for day in range(10)
        )
        pl.concat(days).write_parquet(Path(scratch, "ten-times.parquet"))
        for path in (source, Path(scratch, "ten-times.parquet")):
            common.row(path.name, common.oddsight_command(scratch, "flows", path, "-o", Path(scratch, "flows")))


if __name__ == "__main__":
    main()
