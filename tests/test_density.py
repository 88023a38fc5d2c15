import re
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scenes import crowd, saved, walker

import oddsight
from oddsight.analysers.trajectory.density.online import OnlineModel
from oddsight.api.options import reading_from
from oddsight.core.listener import Listener
from oddsight.pipeline import footage
from oddsight.workflows.scan import scan_recording

RUNNER = walker(999, 30, (30, 320), (280, 0), 2.5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return oddsight.learn(saved(folder / "normal.parquet", crowd(400)), folder / "model")


def scan(tmp_path, *tables, **options):
    return oddsight.scan(saved(tmp_path / "day.parquet", *tables), **options)


@pytest.mark.parametrize(
    ("kind", "odd"),
    [
        ("running", RUNNER),
        ("wrong-way", walker(999, 30, (650, 320), (-80, 0))),
        ("unusual-place", walker(999, 30, (30, 620), (80, 0))),
        ("unusual-object", walker(999, 30, (30, 320), (80, 0), label="car")),
    ],
)
def test_each_anomaly_is_one_event_of_its_kind(tmp_path, model, kind, odd):
    events = scan(tmp_path, crowd(40, seed=1), odd, model=model, alerts_per_day=200).events
    assert [(event.kind, event.tracks) for event in events] == [(kind, [999])]


@pytest.mark.parametrize("causal", [False, True])
def test_with_no_model_a_runner_stands_out_within_a_minute(tmp_path, causal):
    (event,) = scan(tmp_path, crowd(30), RUNNER, causal=causal).events
    assert re.fullmatch(r"A person is running, about (three|four) times as fast as people walk here\.", event.reason)
    assert 30 <= event.start < 31


def test_calm_footage_and_a_tracker_jump_raise_nothing(tmp_path):
    jumper = walker(999, 30, (30, 320), (80, 0), 6).with_columns(pl.col("x1", "x2") + 150 * (pl.col("t") > 33))
    assert not scan(tmp_path, crowd(), jumper).events


def test_a_stampede_is_one_event_and_two_far_apart_are_two(tmp_path, model):
    stampede = [walker(900 + index, 10, (30 + 40 * index, 300 + 8 * index), (260, 0), 2) for index in range(6)]
    events = scan(tmp_path, crowd(40, seed=1), *stampede, RUNNER, model=model).events
    assert [(len(event.tracks), event.severity) for event in events] == [(6, "critical"), (1, "warning")]


def test_with_no_model_a_crowd_that_flees_is_not_taken_for_normal(tmp_path):
    fleeing = [walker(900 + n, 45, (30 + 20 * n, 290 + 3 * n), (110 + 9 * n, 0), 2) for n in range(20)]
    assert [event.severity for event in scan(tmp_path, crowd(18), *fleeing).events] == ["critical"]


def test_a_visitor_at_night_is_unusual(tmp_path):
    def at(hours, table):
        start = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(hours=hours)
        return table.with_columns(pl.col("t") + 3600 * hours, time=start + pl.duration(seconds="t")).drop("frame")

    days = [at(24 * day + hour, crowd(20, hour).with_columns(pl.col("track") + 100 * (24 * day + hour)))
            for day in range(3) for hour in range(9, 17)]  # fmt: skip
    oddsight.learn(saved(tmp_path / "days.parquet", *days), tmp_path / "model")
    for hour, kinds in ((3, ["unusual-time"]), (11, [])):
        events = scan(tmp_path, at(hour, crowd(1)), model=tmp_path / "model").events
        assert [event.kind for event in events] == kinds


def test_learning_goes_on_from_a_model(tmp_path, model):
    against = [walker(index, 2 * index, (670, 280 + index % 80), (-80, 0)) for index in range(100)]
    oddsight.learn(saved(tmp_path / "more.parquet", *against), tmp_path / "both", model=model)
    assert scan(tmp_path, against[5], model=model, alerts_per_day=200).events
    assert not scan(tmp_path, against[5], model=tmp_path / "both", alerts_per_day=200).events


def test_an_unseen_camera_is_judged_on_speed_but_not_on_place(tmp_path, model):
    elsewhere = walker(1, 0, (30, 620), (80, 0))
    result = scan(tmp_path, elsewhere, RUNNER, model=model, camera="new", output=tmp_path / "out")
    assert [event.kind for event in result.events] == ["running"]
    assert "has not seen this camera" in result.report.read_text()


def test_a_moved_camera_that_has_learned_little_does_not_outrank_a_runner(tmp_path):
    model = oddsight.learn(saved(tmp_path / "normal.parquet", crowd(60)), tmp_path / "model")
    moved = crowd(10, seed=1).with_columns(pl.col("y1", "y2") + 250)
    scores = scan(tmp_path, moved, RUNNER, model=model).trajectories
    assert scores["track"][0] == 999 and scores["score"][1] < 2


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    runner = walker(999, 9, (30, 320), (280, 0), 2.5, posed=True)
    path = saved(tmp_path_factory.mktemp("chunks") / "a.parquet", crowd(8, posed=True), runner)
    return footage.load([path], reading_from({}), Listener()).spilled[0].open()


@settings(max_examples=5)
@given(st.integers(5, 300))
def test_chunk_size_changes_no_score_and_no_event(recording, rows):
    whole, pieces = (
        scan_recording(recording, [OnlineModel(recording.camera)], 5, True, None, size) for size in (10**6, rows)
    )
    assert_frame_equal(whole.frames.collect(), pieces.frames.collect())
    assert whole.events == pieces.events != []


@settings(max_examples=5)
@given(st.floats(2, 20))
def test_later_rows_change_no_causal_score(tmp_path_factory, cut_s):
    folder, rows = tmp_path_factory.mktemp("cut"), crowd(8, posed=True)
    before = scan(folder, rows.filter(pl.col("t") < cut_s), causal=True).frames
    after = scan(folder, rows, causal=True).frames
    # The last digit of a matrix product depends on how many rows it has.
    assert np.allclose(before["score"], after["score"][: len(before)], rtol=0, atol=1e-12)
