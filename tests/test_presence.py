"""Whoever is there has a track: still, cut off, on their side, or of no known class."""

from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import DOOR, film

import oddsight
from oddsight.api.options import networks_from
from oddsight.core.frame import LABELS, Frame
from oddsight.detection.key_frames import KeyFrames
from oddsight.detection.motion import MotionGate
from oddsight.geometry import boxes
from oddsight.tracking.target import Target


def scan(tmp_path, pictures, site=None, **options):
    if site:
        (tmp_path / "site.toml").write_text(site)
        options["site"] = tmp_path / "site.toml"
    return oddsight.scan(film(tmp_path / "a.mp4", pictures), recognition=False, pose=False, **options)


@pytest.mark.parametrize("causal", [False, True])
def test_someone_who_stands_in_a_zone_from_the_first_frame_has_a_stay(street, tmp_path, causal):
    result = scan(tmp_path, (street.swaying((500, 420), index) for index in range(80)), DOOR.format("a"), causal=causal)
    (event,) = result.events
    assert event.kind == "zone-entry" and event.start < 1.5 and event.end > 7.8


def test_a_statue_in_a_zone_gets_no_track_from_noise_light_or_passers_by(street, tmp_path):
    random = np.random.default_rng(0)

    def picture(index):
        scene = street.with_people((500, 400), (300 + 4 * index, 420)) * (1 if index < 90 else 0.7)
        return np.clip(scene + random.normal(0, 3, scene.shape[:2])[..., None], 0, 255).astype(np.uint8)

    tracks = scan(tmp_path, map(picture, range(110))).tracks.filter(label="person")
    assert tracks.filter(pl.col("t") > 7.5, pl.col("x1") < 530).is_empty()
    assert tracks.filter(pl.col("t") < 2)["track"].n_unique() == 1


def test_a_statue_is_tentative_from_the_first_frame_raises_nothing_and_is_then_dropped(street, tmp_path):
    (site := tmp_path / "site.toml").write_text(DOOR.format("a"))
    video = film(tmp_path / "a.mp4", [street.with_fallen((500, 420), 0)] * 80, rate=2)
    result = oddsight.scan(video, tmp_path / "out", site=site, causal=True, recognition=False, pose=False)
    assert not result.events and result.tracks["tentative"].all()
    assert (result.tracks["t"].min(), result.tracks["t"].max()) == (0, 29.5)
    result.tracks.drop("appearance").write_csv(tmp_path / "a.csv")
    for saved in (tmp_path / "out/tracks.parquet", tmp_path / "a.csv"):
        assert not oddsight.scan(saved, site=site).events
    assert oddsight.scan(result.tracks.drop("tentative"), site=site).events


@pytest.mark.parametrize(("lower_px", "has_track"), [([4, 8, 14, 22, 32], True), ([20, 0, 22, 0, 32], False)])
def test_a_lorry_that_waited_has_moved_once_its_box_creeps_one_way(lower_px, has_track):
    box = np.array([200.0, 90, 250, 160])
    lorry = Target(1, box, np.zeros(1), detected_s=0, lead_s=0, began_moving=False, was_parked=True)
    for t, step_px in enumerate([0, *lower_px]):
        lorry.observe(box + np.array([0, 1, 0, 2]) * step_px, LABELS.index("truck"), 0.98, t)
    assert lorry.has_track == has_track


def test_someone_who_comes_in_from_below_is_seen_before_their_feet_are(street, tmp_path):
    pictures = [street.empty[:400]] * 5 + [street.with_fallen((400, 540 - 3 * index), 0)[:400] for index in range(40)]
    tracks = scan(tmp_path, pictures, causal=True).tracks.filter(label="person", tentative=False)
    assert tracks["t"].min() < 2.5 and (tracks["y2"] > 385).mean() > 0.5


@pytest.mark.parametrize("turns", [1, 3])
def test_a_camera_on_its_side_tracks_its_people_and_raises_nothing(street, walk_tracks, tmp_path, turns):
    result = scan(tmp_path, (np.ascontiguousarray(np.rot90(picture, turns)) for picture in street.frames[:60]))
    late = pl.col("frame") == 50, pl.col("label") == "person"
    upright = boxes.turned(walk_tracks.filter(*late).select("x1", "y1", "x2", "y2").to_numpy(), (768, 576), turns)
    found = result.tracks.filter(*late).select("x1", "y1", "x2", "y2").to_numpy()
    assert (boxes.iou(upright, found).max(axis=1) > 0.4).mean() >= 0.6
    assert not result.events


def test_a_large_thing_that_the_detector_does_not_know_gets_a_track_with_no_class(street, tmp_path):
    thing = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (160, 120))

    def picture(index):
        scene = street.empty.copy()
        if index >= 5:
            scene[400:520, 12 * index : 12 * index + 160] = thing
        return scene

    result = scan(tmp_path, map(picture, range(45)), output=tmp_path / "out")
    unknown = result.tracks.filter(pl.col("label").is_null())
    assert unknown["track"].n_unique() == 1 and len(unknown) > 25
    assert not result.events


@given(st.integers(-4, 4), st.integers(0, 30), st.integers(0, 20))
def test_a_turned_box_holds_the_same_pixels(turns, x, y):
    picture = np.zeros((30, 40))
    picture[y : y + 5, x : x + 9] = 1
    x1, y1, x2, y2 = boxes.turned(np.array([[x, y, x + 9, y + 5]]), (40, 30), turns)[0]
    assert np.rot90(picture, turns)[y1:y2, x1:x2].sum() == 45 == (x2 - x1) * (y2 - y1)


def test_flow_carries_a_walker_through_late_frames_which_get_no_detector(street):
    networks, size = networks_from({"pose": False}), street.empty.shape[1::-1]
    tracker, gate = networks.tracker(size), MotionGate(size)
    for index, picture in enumerate([street.empty] * 5 + [street.with_people((200 + 8 * at, 400)) for at in range(46)]):
        tracker.update(replace(gate.update(Frame.of_picture(picture, index, index / 10)), is_late=index % 10 != 0))
    states = tracker.track_states().filter(pl.col("has_track").any().over("track"))
    assert states["track"].n_unique() == 1 and set(states.filter("observed")["frame"]) <= {10, 20, 30, 40, 50}
    walked = states.filter(pl.col("frame") >= 20)
    assert len(walked) == 31 and ((walked["x1"] + walked["x2"]) / 2 - 160 - 8 * walked["frame"]).abs().max() < 20


def test_under_overload_a_sweep_waits_but_the_first_does_not():
    key_frames, gate, picture = KeyFrames(), MotionGate((64, 48)), np.zeros((48, 64, 3), np.uint8)
    swept = []
    for t, is_overloaded in enumerate([True, True, True, False, False]):
        motion = replace(gate.update(Frame.of_picture(picture, t, t)), is_overloaded=is_overloaded)
        swept.append(key_frames.is_sweep(motion))
        key_frames.record(motion, np.empty((0, 4)), was_needed=False)
    assert swept == [True, False, False, True, False]
