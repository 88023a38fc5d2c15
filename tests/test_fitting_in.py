"""Other libraries, other methods, other devices, and a computer with no internet."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import movingpandas
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scenes
import supervision
import torch
from polars.testing import assert_frame_equal

import oddsight
from oddsight import interop
from oddsight.geometry import boxes
from oddsight.networks import catalogue, hub
from oddsight.networks.detectors import Detector
from oddsight.networks.recognisers import Encoders

PAGE = (Path(__file__).parents[1] / "docs/own-methods.md").read_text()


@pytest.fixture
def study(tmp_path, monkeypatch):
    """The files that the page names."""
    monkeypatch.chdir(tmp_path)
    scenes.saved(Path("normal.parquet"), scenes.crowd().with_columns(camera=pl.lit("a")))
    test = pl.concat([scenes.crowd(20, seed=1), scenes.walker(99, 20, (30, 320), (300, 0), seconds=2)])
    scenes.saved(Path("test.parquet"), test.with_columns(camera=pl.lit("a")))
    frames = test.select("frame").unique().sort("frame")
    frames.with_columns(anomalous=pl.col("frame").is_between(200, 219)).write_csv("labels.csv")
    test.select("track", "frame", score=-5 + 1e6 * (pl.col("track") == 99)).write_csv("theirs.csv")
    Path("pace.py").write_text(re.findall(r"```python\n(.*?)```", PAGE, re.S)[0])


def test_the_page_on_own_methods_works_as_written(study, cli):
    for command in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).replace("\\\n", "").splitlines():
        assert cli(*shlex.split(command)[1:]).exit_code == 0
    event = json.loads(Path("result/events.jsonl").read_text().splitlines()[0])
    assert 99 in event["tracks"] and "by Pace" in event["reason"]
    table = pl.read_csv("comparison.csv")
    assert dict(table.select("method", "runs").rows()) == {"theirs.csv": 1, "density": 3, "speed": 3, "pace:Pace": 3}
    assert table["auc_roc"].min() > 0.9


def test_a_model_folder_cannot_choose_what_code_runs(study, cli, cache):
    oddsight.learn("normal.parquet", "model", method="pace:Pace")
    shutil.rmtree(cache / "methods")
    assert "add --method pace:Pace" in cli("scan", "test.parquet", "--model", "model", "-o", "out").output
    assert cli("scan", "test.parquet", "--model", "model", "--method", "pace:Pace", "-o", "out").exit_code == 0
    assert "must be a subclass" in cli("learn", "normal.parquet", "--method", "pathlib:Path", "-o", "other").output


def test_supervision_both_ways(walk_tracks):
    frames = list(interop.to_supervision(walk_tracks))
    assert (
        len(frames) == 60 and supervision.BoxAnnotator().annotate(np.zeros((576, 768, 3), np.uint8), frames[30]).any()
    )
    back = interop.from_supervision([*frames, supervision.Detections.empty()], fps=10)
    assert_frame_equal(back, walk_tracks.select(back.columns), check_dtypes=False, check_row_order=False)
    assert len(oddsight.scan(back).tracks) == len(back)
    with pytest.raises(oddsight.InputError, match="tracker"):
        interop.from_supervision([supervision.Detections(np.ones((1, 4)))], 10)


def test_movingpandas_both_ways(walk_tracks):
    for tracks in (scenes.street_tracks(5), walk_tracks.drop("pose", "appearance")):
        back = interop.from_movingpandas(interop.to_movingpandas(tracks))
        assert_frame_equal(back.select(tracks.columns), tracks, check_dtypes=False, check_row_order=False)
    theirs = pd.DataFrame(
        {"id": 7, "when": pd.date_range("2026-03-01", periods=3, freq="s"), "e": [5e5, 5e5 + 1, 5e5 + 2], "n": 0.0}
    )
    tracks = interop.from_movingpandas(
        movingpandas.TrajectoryCollection(theirs, "id", t="when", x="e", y="n", crs=32633)
    )
    assert tracks.select("track", "lon", "lat").row(0) == (7, pytest.approx(15), 0)
    assert np.diff(oddsight.track(tracks)["x"]) == pytest.approx([1, 1], abs=0.01)


@pytest.mark.long
def test_fetched_models_serve_a_computer_with_no_internet(tmp_path, cli, process):
    assert "Apache-2.0" in cli("models", "--fetch", tmp_path / "models").output
    offline = os.environ | {
        "ODDSIGHT_MODELS": str(tmp_path / "models"),
        "HF_HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
    }
    before = f"from oddsight.networks import hub; print(hub.fetch({catalogue.CLIPS.name!r}))"
    listing = process("models", before=before, env=offline).communicate()[0]
    assert str(tmp_path / "models/microsoft") in listing and "false" not in listing
    shutil.rmtree(tmp_path / "models")


def test_the_path_for_a_gpu_agrees_with_openvino(street):
    """With no GPU the same half-precision modules run on the CPU, which is all that this then shows."""
    device, picture = (
        "cuda" if torch.cuda.is_available() else "cpu:0",
        np.ascontiguousarray(street.frames[0][96:352, 192:576]),
    )
    usual, other = (
        Detector(device=one).open_view().detect(picture, np.empty((0, 4)), (384, 256)) for one in ("cpu", device)
    )
    sure = usual[(usual.labels == 0) & (usual.confidence > 0.95)]
    assert len(sure) and boxes.iou(sure.boxes, other.boxes).max(axis=1).min() > 0.7
    tokens = [
        Encoders(one).objects.loaded.parts["encoder"](picture[None, :64, :64].copy())[0].ravel()
        for one in ("cpu", device)
    ]
    assert np.corrcoef(tokens)[0, 1] > 0.98
    assert hub.is_at_hand(catalogue.OBJECTS.name)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu(walk, walk_tracks):
    with pytest.raises(oddsight.InputError, match="no CUDA device"):
        oddsight.track(walk, device="cuda")
    assert_frame_equal(oddsight.track(walk, device="auto"), walk_tracks)
