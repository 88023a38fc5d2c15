"""Paths whose every step is normal, but which nobody takes."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oddsight
from oddsight.analysers.trajectory.density.paths import PathsSoFar
from oddsight.analysers.trajectory.density.samples import PIXELS, SAMPLE

ODD = 550


def crossroads():
    """All go straight over, northward or eastward, but for one who turns. In metres."""
    random, tables = np.random.default_rng(0), []
    for track in range(600):
        along = np.arange(-40, 40, random.normal(1.3, 0.1))
        points = np.column_stack([along, 0 * along])[:, :: 1 if track % 2 else -1]
        if track == ODD:
            points = np.column_stack([np.maximum(along, 0), np.minimum(along, 0)])
        points = points + random.normal(0, 0.7, 2) + random.normal(0, 0.03, points.shape)
        tables.append(
            pl.DataFrame(
                {"track": track, "t": 150.0 * track + np.arange(len(along)), "x": points[:, 0], "y": points[:, 1]}
            )
        )
    return pl.concat(tables)


@pytest.mark.parametrize("causal", [False, True])
def test_the_only_one_who_turns_is_found_before_they_have_left(tmp_path, causal):
    crossroads().write_parquet(tmp_path / "tracks.parquet")
    scan = oddsight.scan(tmp_path / "tracks.parquet", causal=causal)
    (event,) = [event for event in scan.events if any(one["kind"] == "unusual-route" for one in event.findings)]
    assert event.tracks == [ODD] == scan.trajectories["track"].head(1).to_list()
    (finding,) = [one for one in event.findings if one["kind"] == "unusual-route"]
    assert 30 < finding["start"] - 150 * ODD < 52
    assert finding["reason"] == "Something is taking a route that hardly anyone takes here."


def test_a_route_is_judged_in_a_gps_log_too(tmp_path):
    degrees = crossroads().select("track", "t", lat=48 + pl.col("y") / 111_200, lon=11 + pl.col("x") / 74_400)
    degrees.write_csv(tmp_path / "log.csv")
    assert oddsight.scan(tmp_path / "log.csv").trajectories["track"][0] == ODD


@settings(max_examples=20)
@given(st.integers(0, 99), st.integers(1, 60))
def test_the_way_so_far_does_not_depend_on_chunks(seed, chunk_rows):
    random, samples, t = np.random.default_rng(seed), np.zeros(120, SAMPLE), np.arange(120.0)
    samples["object"], samples["keep"] = random.integers(0, 5, 120), random.random(120) < 0.7
    for name in ("x", "y", "vx"):
        samples[name] = random.normal(0, 9, 120)

    def travelled(rows):
        so_far = PathsSoFar(PIXELS)
        parts = [so_far.update(samples[at : at + rows], t[at : at + rows]) for at in range(0, 120, rows)]
        return [part.paths.travelled(one) if one >= 0 else None for part in parts for one in part.latest]

    assert travelled(chunk_rows) == travelled(120)
    own = samples[samples["keep"] & (samples["object"] == samples["object"][-1])]
    assert travelled(120)[-1] == pytest.approx(np.hypot(np.diff(own["x"]), np.diff(own["y"])).sum(), abs=0.1)
