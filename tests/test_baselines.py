"""The plain methods that `compare` has built in."""

import numpy as np
import polars as pl
import pytest
from scenes import crowd, saved, walker

import oddsight
from oddsight.analysers.trajectory.baselines import Speed


def test_speed_is_in_body_heights_a_second():
    t = np.arange(8) / 10
    table = pl.DataFrame({"t": t, "x1": 150 * t, "x2": 150 * t + 40}).with_columns(track=1, y1=20.0, y2=120.0)
    assert np.allclose(Speed({}, 0).score(table), [np.nan] * 5 + [1.5] * 3, equal_nan=True)


@pytest.mark.parametrize(("method", "posed"), [("speed", False), ("z-score", False), ("z-score", True)])
def test_a_baseline_ranks_a_runner_first(tmp_path, method, posed):
    model = oddsight.learn(saved(tmp_path / "normal.parquet", crowd(30, posed=posed)), tmp_path / "m", method=method)
    day = saved(tmp_path / "day.parquet", crowd(5, 1, posed), walker(999, 3, (30, 320), (280, 0), 2.5, posed=posed))
    assert oddsight.scan(day, model=model).trajectories["track"][0] == 999
    if posed:
        with pytest.raises(oddsight.InputError, match="needs poses"):
            oddsight.scan(day, model=model, pose=False)
