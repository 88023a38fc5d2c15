import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import saved, walker

import oddsight
from oddsight.geometry import boxes

BOXES = st.tuples(*[st.integers(0, 20)] * 2, *[st.integers(1, 20)] * 2).map(
    lambda b: (*b[:2], b[0] + b[2], b[1] + b[3])
)


@given(BOXES, BOXES)
def test_iou_agrees_with_counting_pixels(first, second):
    masks = np.zeros((2, 40, 40), bool)
    for mask, (x1, y1, x2, y2) in zip(masks, (first, second), strict=True):
        mask[y1:y2, x1:x2] = True
    assert boxes.iou(np.array([first]), np.array([second])) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


def test_mota_and_idf1_on_a_case_to_check_by_hand(tmp_path):
    truth = walker(1, 0, (100, 200), (0, 0), 1)
    result = truth[:9].with_columns(track=(pl.col("frame") >= 6).cast(int))
    ghost = walker(7, 0, (500, 200), (0, 0), 0.2)
    metrics = oddsight.evaluate(saved(tmp_path / "r.csv", result, ghost), saved(tmp_path / "t.csv", truth))
    assert (metrics["misses"], metrics["false_boxes"], metrics["id_switches"]) == (1, 2, 1)
    assert (metrics["mota"], metrics["idf1"]) == pytest.approx((0.6, 12 / 21))


def test_frame_metrics_on_a_case_to_check_by_hand(tmp_path):
    frames = pl.DataFrame({"clip": "a", "frame": range(8), "t": np.arange(8) * 2.0, "score": [0, 3, 0, 0, 1, 5, 6, 0]})
    labels = frames.select("clip", "frame", anomalous=pl.col("frame").is_between(4, 6))
    metrics = oddsight.evaluate(saved(tmp_path / "r.parquet", frames), saved(tmp_path / "l.csv", labels))
    assert metrics["auc_roc"] == pytest.approx(14 / 15)
    assert metrics["auc_pr"] == pytest.approx((1 + 1 + 3 / 4) / 3)
    assert (metrics["eer"], metrics["event_recall"], metrics["median_delay_s"]) == pytest.approx((0.2, 1, 2))


def test_people_are_scored_one_by_one(tmp_path):
    rows = pl.concat([walker(1, 0, (0, 0), (0, 0)), walker(2, 0, (0, 0), (0, 0))]).with_columns(score=pl.col("track"))
    labels = rows.select("track", "frame", anomalous=pl.col("track") == 1)
    assert oddsight.evaluate(saved(tmp_path / "r.parquet", rows), saved(tmp_path / "l.csv", labels))["auc_roc"] == 0
