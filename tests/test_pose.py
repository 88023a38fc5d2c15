import json

import numpy as np
import polars as pl
import pytest
from scenes import RATE, crowd, saved, walker

import oddsight
from oddsight.core.pose import joints_of, pose_column
from oddsight.tracking.pose_schedule import belongs

NORMAL = crowd(60, posed=True)


def changed(rows, change):
    poses = rows["pose"].to_numpy().reshape(-1, 17, 3).copy()
    change(poses, rows["t"].to_numpy())
    return rows.with_columns(pose_column(poses))


def flail(poses, t):
    poses[:, 7:11, 1] -= (55 + 15 * np.sin(9 * t))[:, None]


WAVER = changed(walker(999, 10, (30, 320), (80, 0), 6, posed=True), flail)


@pytest.fixture(scope="module", params=["density", "tsgad"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    settings = {"effort": 0.15, "branch": "pose"} if request.param == "tsgad" else None
    path = saved(folder / "normal.parquet", NORMAL)
    return oddsight.learn(path, folder / request.param, method=request.param, settings=settings)


@pytest.mark.slow
def test_the_one_who_waves_scores_highest(tmp_path, model):
    result = oddsight.scan(saved(tmp_path / "a.parquet", crowd(15, 1, posed=True), WAVER), model=model)
    assert result.tracks.group_by("track").agg(pl.col("score").mean()).sort("score")["track"][-1] == 999


def test_the_reason_names_the_body_part_even_at_a_low_pose_rate(tmp_path):
    oddsight.learn(saved(tmp_path / "normal.parquet", NORMAL), tmp_path / "model")
    sparse = pl.concat([crowd(15, 1, posed=True), WAVER]).with_columns(pl.when(pl.col("frame") % 4 == 0).then("pose"))
    (event,) = oddsight.scan(saved(tmp_path / "a.parquet", sparse), model=tmp_path / "model", alerts_per_day=50).events
    assert (event.kind, event.tracks, "their arms" in event.reason) == ("unusual-pose", [999], True)


def test_missing_joints_and_short_tracks_give_finite_scores(tmp_path, model):
    def lose(poses, t):
        poses[np.random.default_rng(0).random(poses.shape[:2]) < 0.5] = np.nan
        poses[:40] = np.nan

    rows = changed(crowd(6, posed=True), lose).with_columns(
        track=pl.col("track") * 1000 + pl.col("frame") // (1 + pl.col("track") * 5)
    )
    result = oddsight.scan(saved(tmp_path / "a.parquet", rows), model=model)
    assert result.frames["score"].is_finite().all() and result.tracks["score"].is_finite().all()


def test_later_frames_change_no_causal_score(tmp_path, model):
    rows = crowd(8, 1, posed=True)
    scores = [
        oddsight.scan(saved(tmp_path / "a.parquet", *tables), model=model, causal=True).frames["score"].to_numpy()
        for tables in ([rows], [rows, WAVER])
    ]
    assert scores[0][:100] == pytest.approx(scores[1][:100], abs=1e-5)
    assert scores[0][100:] != pytest.approx(scores[1][100:], abs=1e-5)


@pytest.mark.slow
def test_tsgad_weighs_its_branches_on_a_validation_set_and_repeats_with_a_seed(tmp_path):
    check = saved(tmp_path / "check.parquet", crowd(15, 1, posed=True), WAVER)
    frames = np.arange(300)
    np.save(tmp_path / "check.npy", (frames >= 100) & (frames < 220))
    for name in ("one", "two"):
        oddsight.learn(
            saved(tmp_path / "normal.parquet", crowd(25, posed=True)), tmp_path / name, method="tsgad",
            settings={"effort": 0.05}, validation=check, validation_labels=tmp_path / "check.npy",
        )  # fmt: skip
    assert (tmp_path / "one/arrays.safetensors").read_bytes() == (tmp_path / "two/arrays.safetensors").read_bytes()
    settings = ({"branch": "pose"}, {"branch": "trajectory"}, {"branch": "pose", "pose_score": "api"})
    aucs = []
    for each in settings:
        oddsight.scan(check, model=tmp_path / "one", settings=each).frames.write_parquet(tmp_path / "frames.parquet")
        aucs.append(oddsight.evaluate(tmp_path / "frames.parquet", tmp_path / "check.npy")["auc_roc"])
    assert len(set(aucs)) == 3
    assert json.loads((tmp_path / "one/model.json").read_text())["pose_weight"] == pytest.approx(
        aucs[0] / sum(aucs[:2])
    )


def test_tsgad_says_that_it_needs_poses(tmp_path):
    with pytest.raises(oddsight.InputError, match="tsgad needs poses"):
        oddsight.learn(saved(tmp_path / "a.parquet", crowd(5)), tmp_path / "model", method="tsgad")


def test_the_pose_files_of_the_field_read_alike(tmp_path):
    rows = crowd(3, posed=True)
    people = {track: dict(own.select("frame", "pose").rows()) for (track,), own in rows.group_by("track")}
    alphapose = {track: {frame: {"keypoints": pose} for frame, pose in own.items()} for track, own in people.items()}
    (tmp_path / "01_0001_alphapose_tracked_person.json").write_text(json.dumps(alphapose))
    (tmp_path / "01_0001").mkdir()
    for track, own in people.items():
        lines = [[frame, *np.reshape(pose, (17, 3))[:, :2].ravel()] for frame, pose in own.items()]
        np.savetxt(tmp_path / f"01_0001/{track:04}.csv", lines, "%.4f", ",")
    oddsight.track(saved(tmp_path / "01_0001.parquet", rows), tmp_path / "01_0001.csv")
    for name in ("01_0001_alphapose_tracked_person.json", "01_0001", "01_0001.csv"):
        read = oddsight.track(tmp_path / name, fps=RATE).sort("track", "frame")
        assert read.select("camera", "clip").unique().rows() == [("01", "01_0001")]
        assert np.allclose(joints_of(read["pose"]), joints_of(rows["pose"]), atol=0.01)
        assert np.allclose(read["t"], rows["t"])


def test_another_joint_count_or_no_rate_is_named(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(json.dumps({1: {0: {"keypoints": [1.0] * 54}}}))
    with pytest.raises(oddsight.InputError, match=r"54 numbers.*17 COCO joints"):
        oddsight.scan(path, fps=24)
    path.write_text(json.dumps({1: {0: {"keypoints": list(range(1, 52))}}}))
    with pytest.raises(oddsight.InputError, match="--fps"):
        oddsight.scan(path)


def test_a_skeleton_that_jumped_to_a_neighbour_is_rejected():
    points = joints_of(walker(1, 0, (100, 200), (0, 0), posed=True)["pose"])[0]
    own, neighbour, seen = np.array([81.0, 100, 119, 200]), np.array([96.0, 100, 134, 200]), np.ones(17, bool)
    assert belongs(points, seen, own, np.array([own, neighbour]))
    assert not belongs(points, seen, neighbour, np.array([own, neighbour]))


def test_without_a_pose_model_boxes_are_used_but_a_named_one_must_exist(walk, tmp_path, cli, monkeypatch):
    monkeypatch.setenv("ODDSIGHT_MODELS", str(tmp_path))
    result = cli("track", walk, "-o", tmp_path / "t.parquet")
    assert result.exit_code == 0 and "make pose" in result.stdout
    result = cli("track", walk, "-o", tmp_path / "t.parquet", "--pose", "mine.tflite")
    assert (result.exit_code, result.stderr) == (2, "error: mine.tflite: no such pose model\n")
