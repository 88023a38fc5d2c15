"""The real detector, on real people and on scenes made from them."""

import cv2
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scenes import film

import oddsight
from oddsight.api.options import reading_from
from oddsight.core.pose import joints_of
from oddsight.formats.video import Video
from oddsight.networks.detr import DetrView
from oddsight.pipeline.video_jobs import track_video


@pytest.fixture
def detections(monkeypatch):
    """Grows by one for each run of the detector."""
    calls, detect = [], DetrView.detect
    monkeypatch.setattr(DetrView, "detect", lambda *arguments: calls.append(1) or detect(*arguments))
    return calls


def people(path, **options):
    return oddsight.track(path, pose=False, **options).filter(label="person")


def test_real_people_get_a_row_for_every_frame(walk_tracks):
    spans = (
        walk_tracks.filter(label="person")
        .group_by("track")
        .agg(n=pl.len(), span=pl.col("frame").max() - pl.col("frame").min())
    )
    assert 3 <= len(spans) <= 8
    assert (spans["n"] == spans["span"] + 1).all()
    assert spans["n"].max() >= 55


def test_skeletons_stand_upright_in_their_boxes(walk_tracks):
    rows = walk_tracks.filter(label="person")
    assert rows["pose"].null_count() < 0.25 * len(rows)
    down = (joints_of(rows["pose"])[..., 1] - rows.select("y1").to_numpy()) / (rows["y2"] - rows["y1"]).to_numpy()[
        :, None
    ]
    assert np.nanmedian(down, axis=0)[[0, 11, 15]] == pytest.approx([0.1, 0.5, 0.9], abs=0.1)


def test_an_empty_scene_runs_the_detector_once_and_raises_nothing(street, tmp_path, detections):
    noise = np.random.default_rng(0).integers(0, 5, (4, *street.empty.shape), np.uint8)
    path = film(tmp_path / "empty.mp4", (cv2.add(street.empty, noise[index % 4]) for index in range(60)))
    result = oddsight.scan(path, tmp_path / "out")
    assert len(detections) == 1 and result.tracks.is_empty() and not result.events
    assert result.frames["score"].to_list() == [0] * 60
    assert "Nothing unusual was found" in result.report.read_text()


def test_someone_who_stops_stays_and_a_statue_never_appears(street, tmp_path):
    pictures = (street.with_people((520 + 6 * min(index, 20), 400), (200, 300)) for index in range(200))
    tracks = people(film(tmp_path / "still.mp4", pictures))
    assert tracks["track"].n_unique() == 1
    assert tracks["x1"].min() > 450 and tracks["frame"].max() == 199


def test_identity_survives_a_pillar(street, tmp_path):
    def picture(index):
        scene = street.with_people((200 + 7 * index, 300))
        scene[100:400, 340:430] = 90
        return scene

    tracks = people(film(tmp_path / "pillar.mp4", map(picture, range(55))))
    assert tracks["track"].n_unique() == 1
    assert len(tracks) >= 53


def infrared(picture, index):
    grey = cv2.convertScaleAbs(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), alpha=0.6, beta=10)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def dusk(picture, index):
    return picture if index < 25 else infrared(picture, index)


def headlights(picture, index):
    y, x = np.ogrid[:576, :768]
    glare = 2.5 * np.exp(-(((x - 20 * (index - 10)) / 150) ** 2) - ((y - 300) / 110) ** 2)
    return np.clip(picture * (0.4 + glare[..., None]), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("light", [infrared, dusk, headlights])
def test_light_raises_no_event_and_hides_nobody(street, tmp_path, light):
    scenes = (street.with_people((745 - 7 * (index - 25), 380)) if index >= 25 else street.empty for index in range(60))
    result = oddsight.scan(film(tmp_path / "light.mp4", map(light, scenes, range(60), strict=False)), pose=False)
    assert not result.events
    assert result.tracks["track"].n_unique() == 1
    assert result.tracks["t"].min() < 3.2 and result.tracks["t"].max() > 5.5


def test_small_people_in_a_large_frame_are_found(street, tmp_path):
    def picture(index):
        large = cv2.resize(street.empty[380:], (2560, 1440))
        large[:576, :768] = street.with_people((250 + 7 * index, 300))
        return large

    assert len(people(film(tmp_path / "large.mp4", map(picture, range(25))))) >= 18


def test_chunk_size_changes_no_sighting(street, tmp_path):
    path, networks, results = film(tmp_path / "a.mp4", street.frames[:25]), reading_from({}).networks, []
    for chunk_frames in (3, 1000):
        with Video(path) as video:
            results.append(track_video(video, networks, lambda t: None, chunk_frames).track_states)
    assert len(results[0]) > 40
    assert_frame_equal(*results)


def test_a_rerun_repeats_no_detection(walk, walk_tracks, detections):
    oddsight.scan(walk)
    detections.clear()
    assert len(oddsight.scan(walk, alerts_per_day=50).tracks) == len(walk_tracks)
    assert not detections


def test_cutting_a_video_short_changes_no_earlier_causal_score(street, tmp_path):
    whole = film(tmp_path / "whole/a.mp4", street.frames[:90])
    (short := tmp_path / "short/a.mp4").parent.mkdir()
    short.write_bytes(whole.read_bytes()[: int(0.8 * whole.stat().st_size)])
    with pytest.warns(UserWarning, match="ends at"):
        cut = oddsight.scan(short, causal=True, camera="a").frames[:-5]
    assert len(cut) > 52 and cut["score"].max() > 0
    assert_frame_equal(cut, oddsight.scan(whole, causal=True, camera="a").frames[: len(cut)], check_exact=True)


def test_an_export_is_grouped_by_view_and_joined_in_time(street, tmp_path, cli):
    pictures = [street.with_people((200 + 7 * index, 300)) for index in range(40)]
    film(tmp_path / "in/20260301_100000.mp4", pictures[:20])
    film(tmp_path / "in/20260301_100002.mp4", pictures[20:])
    film(tmp_path / "in/20260301_100004.mp4", [street.empty[::-1, ::-1].copy()] * 20)
    result = cli("track", tmp_path / "in", "-o", tmp_path / "t.parquet", "--no-pose", "--timezone", "Europe/Rome")
    assert "2 clips joined into 1" in result.stdout and result.stdout.count("Camera ") == 2
    tracks = pl.read_parquet(tmp_path / "t.parquet")
    assert (tracks["track"].n_unique(), tracks["clip"].n_unique()) == (1, 2)
    assert tracks["time"].max().isoformat() == "2026-03-01T10:00:03.900000+01:00"


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".txt"])
def test_written_tracks_match_themselves(walk, tmp_path, suffix):
    oddsight.track(walk, tmp_path / "labels.txt")
    oddsight.track(walk, tmp_path / f"tracks{suffix}")
    metrics = oddsight.evaluate(tmp_path / f"tracks{suffix}", tmp_path / "labels.txt")
    assert (metrics["mota"], metrics["idf1"]) == (1, 1)


def test_a_scene_that_stays_busy_gets_under_two_key_frames_a_second(street, tmp_path, detections):
    oddsight.track(film(tmp_path / "a.mp4", street.frames + street.frames[::-1]), pose=False)
    assert 15 < len(detections) <= 2 * 24
