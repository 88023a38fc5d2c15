"""Odd routes among the real paths of Grand Central. Each is spliced from two real ones, so every step is normal."""

import common
import numpy as np
import polars as pl
from scipy.spatial import KDTree
from sklearn.metrics import roc_auc_score

import oddsight

_PLANTED, _FIRST_ID = 150, 1_000_000
_LEAST_LEG_M, _MEETING_M = 10, 0.3
_LEAST_TURN_DEG = {"turns back": 135, "turns off": 70}


def spliced(tracks, random, least_turn_deg, most_turn_deg):
    """Endless paths that follow one person to where another has passed, and then follow that other."""
    places, ids = tracks.select("x", "y").to_numpy(), tracks["track"].to_numpy()
    firsts, lasts = np.searchsorted(ids, ids), np.searchsorted(ids, ids, side="right") - 1
    tree = KDTree(places)
    while True:
        one = random.integers(len(ids))
        other = random.choice(tree.query_ball_point(places[one], _MEETING_M))
        there, on = places[one] - places[firsts[one]], places[lasts[other]] - places[other]
        if min(np.hypot(*there), np.hypot(*on)) > _LEAST_LEG_M and ids[one] != ids[other]:
            turn_deg = np.degrees(np.arccos(there @ on / np.hypot(*there) / np.hypot(*on)))
            if least_turn_deg <= turn_deg <= most_turn_deg:
                yield pl.concat([tracks[firsts[one] : one + 1], tracks[other + 1 : lasts[other] + 1]])


def with_odd_routes(tracks, seed=0):
    """The tracks, and the kind of each planted one."""
    tracks, random, planted, kinds = tracks.sort("track", "t"), np.random.default_rng(seed), [], {}
    for (kind, least_deg), most_deg in zip(_LEAST_TURN_DEG.items(), (180, 135), strict=True):
        paths = spliced(tracks, random, least_deg, most_deg)
        for _ in range(_PLANTED // 2):
            path, track = next(paths), _FIRST_ID + len(planted)
            steps = np.arange(len(path), dtype=np.int32)
            frames, times_s = path["frame"][0] + 20 * steps, path["t"][0] + 0.8 * steps
            planted.append(path.with_columns(track=pl.lit(track, pl.Int32), frame=frames, t=times_s))
            kinds[track] = kind
    return pl.concat([tracks, *planted], how="vertical_relaxed"), kinds


def accuracy(options, scratch):
    tracks, kinds = with_odd_routes(pl.read_parquet(options.data / "grand-central/tracks.parquet"))
    tracks.write_parquet(scratch / "tracks.parquet")
    for causal in (False, True):
        scan = oddsight.scan(scratch / "tracks.parquet", causal=causal)
        scored = scan.trajectories.drop_nulls("score")
        kind, scores = np.array([kinds.get(track, "") for track in scored["track"]]), scored["score"].to_numpy()
        common.held(f"routes, grand-central, causal={causal}, AUC", roc_auc_score(kind != "", scores))
        for name in _LEAST_TURN_DEG:
            rows = np.isin(kind, ["", name])
            common.row(name, roc_auc_score(kind[rows] != "", scores[rows]))
        alerted = [event.tracks for event in scan.events if event.kind == "unusual-route"]
        common.row(
            "unusual-route events", len(alerted), "of planted routes", sum(max(one) >= _FIRST_ID for one in alerted)
        )


def growth(options, scratch):
    """The same tracks again and again, each time a day later."""
    tracks = pl.read_parquet(options.data / "grand-central/tracks.parquet")
    for days in (1, 10):
        copies = [tracks.with_columns(clip=pl.lit(f"day{day}")) for day in range(days)]
        pl.concat(copies).write_parquet(scratch / "days.parquet")
        cost = common.oddsight_command(scratch, "scan", scratch / "days.parquet", "-o", scratch / "result")
        common.row(f"{days * len(tracks):,} rows", cost)


def main():
    common.run_parts(common.parser(__doc__), accuracy, growth)


if __name__ == "__main__":
    common.run(main)
