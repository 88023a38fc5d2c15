"""Abrupt stops, the field of optical flow, and crowds that surge."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene import recent_view
from oddsight.analysers.scene.abrupt_stops import AbruptStops
from oddsight.analysers.scene.flow_field import FlowField, frame_surprises
from oddsight.analysers.scene.recent_view import RecentView
from oddsight.analysers.scene.surges import Surges
from oddsight.core.frame import Frame
from oddsight.core.scene import People


def pattern(size, seed, lowest, highest):
    noise = np.random.default_rng(seed).uniform(lowest, highest, (size[1] // 5, size[0] // 5))
    return cv2.cvtColor(cv2.resize(noise, size).astype(np.uint8), cv2.COLOR_GRAY2BGR)


ROAD, CAR = pattern((320, 240), 0, 40, 70), pattern((40, 25), 1, 110, 255)


def driving(speeds_px_s):
    """A car of 40 px, at ten frames a second. It comes round again."""
    for index, x in enumerate(np.cumsum(speeds_px_s) / 10):
        picture, left = np.pad(ROAD, ((0, 0), (40, 40), (0, 0))), round(x) % 360
        picture[100:125, left : left + 40] = CAR
        yield TrackedFrame(Frame.of_picture(picture[:, 40:-40].copy(), index, index / 10))


@pytest.mark.parametrize(("braking_s", "is_abrupt"), [(0.3, True), (4, False)])
def test_a_dead_stop_is_told_from_braking(braking_s, is_abrupt):
    speeds = np.r_[np.full(15, 80), np.linspace(80, 0, round(10 * braking_s)), np.zeros(20)]
    recent, finder, stops = RecentView((320, 240)), AbruptStops(), []
    for now in driving(speeds):
        recent.add(now)
        stops += finder.find(recent, now) if now.frame.index % 4 == 3 else []
    assert (len(stops) >= 3) if is_abrupt else not stops
    assert all(stop.t == pytest.approx(1.3, abs=0.6) for stop in stops)


def test_motion_with_no_track_surprises_when_it_is_faster_than_usual():
    field = FlowField()
    cues = [cue for now in driving(np.r_[np.full(400, 25), np.full(15, 110)]) for cue in field.update(now)]
    surprises = frame_surprises(np.arange(415) / 10, cues, causal=True)
    assert surprises[405:].max() > 2 * surprises[:400].max()
    assert not any(cue.confirmed for cue in cues), "so little footage only ranks"


@given(st.integers(1, 7), st.integers(0, 99))
def test_the_usual_picture_is_the_median_of_the_earlier_ones(count, seed):
    pictures = np.random.default_rng(seed).integers(0, 256, (count, 6, 8), np.uint8)
    assert (recent_view.median_of(list(pictures)) == np.sort(pictures, axis=0)[count // 2]).all()


def corridor(metres_per_s):
    """Eight people walk toward a camera that is 3 m high, and after six seconds go at this speed."""
    surges, found = Surges(), []
    distances, across = np.linspace(18, 26, 8), np.tile([-1.0, 0.8], 4)
    for t in np.arange(0, 8.5, 0.1).tolist():
        distances = distances - (1.3 if t < 6 else metres_per_s) / 10
        x, feet, height = 320 + 640 * across / distances, 60 + 640 * 3 / distances, 640 * 1.7 / distances
        corners = np.column_stack([x - height / 6, feet - height, x + height / 6, feet])
        people = People(np.arange(8), corners, np.zeros((8, 17, 2)), np.zeros(8), np.ones(8, bool))
        found += surges.update(TrackedFrame(Frame.of_picture(np.zeros((480, 640, 3), np.uint8), 0, t), people))
    return found


def test_a_crowd_that_flees_toward_the_camera_is_one_finding():
    first, *_ = corridor(4.0)
    assert first.kind == "running" and 6 < first.start < 7.5 and first.measured >= 4
    assert corridor(1.6) == []
