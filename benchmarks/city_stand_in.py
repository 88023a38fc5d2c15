"""A stand-in for the private data of the trajectory VAE: real walks, and simulated slow behaviour among them."""

import numpy as np
import polars as pl

KINDS = ("wandering", "slow-linear", "stationary")
_STEP_S = 0.8


def real_tracks(data):
    return pl.read_parquet(data / "grand-central/tracks.parquet").select("track", "t", "x", "y").sort("track", "t")


def plain_walks(tracks):
    """The ids of those that the paper would label normal: little change of direction, and only short stops."""
    step = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt()
    way = ((pl.col("x").last() - pl.col("x").first()) ** 2 + (pl.col("y").last() - pl.col("y").first()) ** 2).sqrt()
    duration_s = pl.col("t").last() - pl.col("t").first()
    facts = tracks.group_by("track", maintain_order=True).agg(
        plain=(way > 0.75 * step.sum()) & (way > 0.7 * duration_s) & (duration_s >= 4) & (pl.col("t").diff().max() < 5)
    )
    return facts.filter("plain")["track"].to_numpy()


def simulated(kind, donor, random):
    """The noise is white, 3 to 12 cm; on the real tracks, second differences give 6 cm."""
    t = np.arange(0, random.uniform(40, 150), _STEP_S)
    points = donor.select("x", "y").to_numpy()
    if kind == "slow-linear":
        along = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T))]
        pace = random.uniform(0.2, 0.5) * np.maximum(1 + 0.25 * np.sin(t / random.uniform(2, 6)), 0)
        way = np.cumsum(pace) * _STEP_S
        way = way[: max((way < along[-1]).sum(), 50)]
        path = points[0] + np.outer(way, points[-1] - points[0]) / np.linalg.norm(points[-1] - points[0])
    else:
        path = np.tile(points[random.integers(len(points))], (len(t), 1))
        if kind == "stationary":
            path += np.cumsum(random.normal(0, 0.02, path.shape), axis=0)
        else:
            home, reach, speed, heading = (
                path[0].copy(),
                random.uniform(2, 7),
                random.uniform(0.5, 1.1),
                random.uniform(0, 7),
            )
            for index in range(1, len(t)):
                back = home - path[index - 1]
                heading += random.normal(0, 0.5)
                if np.linalg.norm(back) > reach:
                    heading += 0.6 * np.angle(np.exp(1j * (np.arctan2(back[1], back[0]) - heading)))
                pausing = np.sin(t[index] / 4 + reach) > 0.85
                path[index] = path[index - 1] + (not pausing) * speed * _STEP_S * np.array(
                    [np.cos(heading), np.sin(heading)]
                )
    x, y = (path + random.normal(0, random.uniform(0.03, 0.12), path.shape)).T
    return pl.DataFrame({"t": donor["t"][0] + t[: len(x)], "x": x, "y": y})


def stand_in(tracks, normal, anomalous, seed, plain=True):
    """5,000 random tracks to learn from, other tracks with anomalies among them, and the labels of those."""
    random = np.random.default_rng(seed)
    ids = random.permutation(tracks["track"].unique(maintain_order=True).to_numpy())
    walks = ids[5000:][np.isin(ids[5000:], plain_walks(tracks))]
    chosen = (walks if plain else ids[5000:])[:normal]
    kinds = [KINDS[index % 3] for index in range(anomalous)]
    planted = [
        simulated(kind, tracks.filter(track=random.choice(walks)), random).with_columns(
            track=pl.lit(100_000 + index, pl.Int32)
        )
        for index, kind in enumerate(kinds)
    ]
    test = pl.concat([tracks.filter(pl.col("track").is_in(chosen.tolist())), *planted], how="diagonal")
    labels = pl.DataFrame(
        {"track": [*chosen.tolist(), *range(100_000, 100_000 + anomalous)], "kind": [None] * len(chosen) + kinds},
        {"track": pl.Int64, "kind": pl.String},
    )
    return (
        tracks.filter(pl.col("track").is_in(ids[:5000].tolist())),
        test,
        labels.with_columns(anomalous=pl.col("kind").is_not_null()),
    )
