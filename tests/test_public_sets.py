"""`convert`, on folders that are laid out as each set's authors lay out theirs."""

import shutil

import cv2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsight
from oddsight.formats.video import Video

BOX_HEADER = "Frame_Number Person_ID State BB_tl_0 BB_tl_1 BB_br_0 BB_br_1"
TEST_HEADER = f"{BOX_HEADER} abnormal_ped abnormal_gt"


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        np.save(path, content)
    return path


def skeleton(frame):
    return ",".join(f"{value:.18e}" for value in [frame, 0, 0, *range(1, 33)]) + "\n"


def test_skeletons_get_their_camera_and_lose_the_clips_with_no_person_in_the_anomaly(tmp_path, cli):
    root = tmp_path / "data/HR-ShanghaiTech"
    for clip in ("00/02001", "02/001"):
        put(root / f"training/trajectories/{clip}/0007.csv", skeleton(24) + skeleton(25))
    for clip in ("0014", "0130"):
        put(root / f"testing/trajectories/01/{clip}/0001.csv", skeleton(1))
        put(root / f"testing/frame_level_masks/01/01_{clip}.npy", np.array([0, 1]))
    cli("convert", "HR-ShanghaiTech", tmp_path / "data", "-o", tmp_path / "out")
    train, test, labels = (pl.read_parquet(tmp_path / f"out/{name}.parquet") for name in ("train", "test", "labels"))
    assert train.drop("pose", "t").rows() == [("02", "02_001", 7, 24), ("02", "02_001", 7, 25)] and train["t"][0] == 1
    assert train["pose"][0][:6].fill_nan(None).to_list() == [None, None, 0, 1, 2, 1]
    assert test["clip"].to_list() == ["01_0014"]
    assert labels.rows() == [("01_0014", 0, False), ("01_0014", 1, True)]


def test_boxes_come_from_two_downloads(tmp_path):
    put(tmp_path / "a/output_deepsort/st/train_txt/03_001.txt", f"{BOX_HEADER} anomaly\n48 5 2 1 2 3 4 0\n")
    put(tmp_path / "a/output_deepsort/st/train_txt/03_002.txt", f"{BOX_HEADER} anomaly\n")
    put(
        tmp_path / "a/output_deepsort/st/test_txt/03_0031.txt",
        f"{TEST_HEADER}\n1 9 2 1 2 3 4 1 1\n",
    )
    put(tmp_path / "b/test_frame_mask/03_0031.npy", np.array([0, 1]))
    out = oddsight.convert("shanghaitech-boxes", [tmp_path / "a", tmp_path / "b/test_frame_mask"], tmp_path / "out")
    assert pl.read_parquet(out / "train.parquet").rows() == [("03", "03_001", 5, 48, 2, 1, 2, 3, 4)]
    assert pl.read_parquet(out / "person-labels.parquet").rows() == [("03_0031", 9, 1, True)]
    assert pl.read_parquet(out / "labels.parquet")["anomalous"].to_list() == [False, True]


def test_ped2_becomes_videos_and_its_script_becomes_labels(tmp_path):
    root = tmp_path / "UCSD_Anomaly_Dataset.v1p2/UCSDped2"
    for folder in ("Train/Train001", "Test/Test001", "Test/Test001_gt"):
        for number in range(1, 7):
            cv2.imwrite(put(root / f"{folder}/{number:03}.tif"), np.full((48, 64), 30 * number, np.uint8))
    put(root / "Test/UCSDped2.m", "TestVideoFile = {};\nTestVideoFile{end+1}.gt_frame = [1:2, 5:6];\n")
    out = oddsight.convert("ucsd-ped2", root, tmp_path / "out")
    assert pl.read_parquet(out / "labels.parquet").filter("anomalous", clip="01")["frame"].to_list() == [0, 1, 4, 5]
    for name in ("clips/01.mp4", "train/Train001.mp4"):
        with Video(out / name) as video:
            seen = [(30 * frame.t, frame.bgr().mean()) for frame in video.frames()]
        assert np.allclose(seen, [(index, 30 * (index + 1)) for index in range(6)], atol=(0.01, 3))


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("ped3", {}, "choose from hr-shanghaitech"),
        ("hr-avenue", {}, "named like HR-Avenue/training"),
        ("grand-central", {"Annotation/000001.txt": "1 2 3 4"}, "000001.txt: not as its authors"),
        ("grand-central", {"Annotation/000001.txt": "1 2 3", "out/mine.txt": ""}, "not empty"),
    ],
)
def test_a_wrong_download_is_named_and_nothing_is_written(tmp_path, name, files, cause):
    for file, text in files.items():
        put(tmp_path / file, text)
    with pytest.raises(oddsight.InputError, match=cause):
        oddsight.convert(name, tmp_path, tmp_path / "out")
    assert not list(tmp_path.rglob("*.parquet"))


def test_real_skeleton_files_give_the_tracks_and_the_frames_that_the_figures_use(data, tmp_path):
    for part in ("training", "testing"):
        shutil.copytree(data / "formats/tracks/skeleton-csv/01_08", tmp_path / f"HR-Avenue/{part}/trajectories/01/08")
    labels = pl.read_parquet(data / "hr-avenue/labels.parquet")
    for (clip,), rows in labels.group_by("clip"):
        mask = np.zeros(740 if clip == "01_16" else rows["frame"].max() + 1, int)
        mask[rows["frame"]] = rows["anomalous"]
        put(tmp_path / f"HR-Avenue/testing/frame_level_masks/01/{clip}.npy", mask)
    out = oddsight.convert("hr-avenue", tmp_path, tmp_path / "out")
    assert_frame_equal(pl.read_parquet(out / "labels.parquet"), labels)
    found = pl.read_parquet(out / "test.parquet")
    used = pl.read_parquet(data / "hr-avenue/test.parquet").join(found, on=["clip", "track"], how="semi")
    assert_frame_equal(found.drop("pose"), used.drop("pose"))
    assert np.allclose(found["pose"].to_numpy(), used["pose"].to_numpy(), atol=0.13, equal_nan=True)


def test_a_real_walk_file_gives_the_tracks_that_the_figures_use(data, tmp_path):
    text = (data / "formats/tracks/biwi_eth.txt").read_text()
    for scene in ("eth", "hotel", "univ", "zara1", "zara2"):
        for name in ("train/biwi_eth_train", "val/biwi_eth_val", "test/biwi_eth"):
            put(tmp_path / f"datasets/{scene}/{name}.txt", text)
    out = oddsight.convert("eth-ucy", tmp_path / "datasets", tmp_path / "out")
    assert_frame_equal(pl.read_parquet(out / "zara2/val.parquet"), pl.read_parquet(data / "eth-ucy/eth/test.parquet"))


def test_the_concourse_gets_the_metres_that_the_figures_use_and_truer_ones(data, tmp_path):
    used = pl.read_parquet(data / "grand-central/tracks.parquet").filter(pl.col("track") <= 300)
    for (track,), rows in used.group_by("track"):
        numbers = rows["u", "v", "frame"].to_numpy().astype(int).flat
        put(tmp_path / f"Annotation/{track:06}.txt", "\n".join(map(str, numbers)))
    out = oddsight.convert("grand-central", tmp_path, tmp_path / "out")
    assert_frame_equal(pl.read_parquet(out / "tracks.parquet"), used, abs_tol=0.011)
    speed = (pl.col("x").diff() ** 2 + pl.col("y").diff() ** 2).sqrt() / pl.col("t").diff()
    steps = pl.read_parquet(out / "rectified.parquet").with_columns(speed=speed.over("track"))
    assert steps.group_by(pl.col("u") > 960).agg(pl.col("speed").median())["speed"].is_between(0.9, 1.4).all()


def test_the_fights_are_split_as_the_figures_split_them(data, tmp_path):
    used = sorted(clip.relative_to(data / "fights") for clip in data.glob("fights/*/*/*.mp4"))
    for clip in used:
        put(tmp_path / {"fight": "fight", "normal": "noFight"}[clip.parent.name] / clip.name)
    out = oddsight.convert("fights", tmp_path, tmp_path / "out")
    assert sorted(clip.relative_to(out) for clip in out.glob("*/*/*")) == used
