"""What has changed in a view and stayed, and which of it alerts. No network is needed for that."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import walker

from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.alerts import SceneAlerts
from oddsight.analysers.scene.analyser import SceneAnalyser
from oddsight.analysers.scene.habits import AlertBudget
from oddsight.analysers.scene.people_down import PeopleDown
from oddsight.core.frame import Frame
from oddsight.core.observations import SCENE, Observation
from oddsight.core.scene import People
from oddsight.core.site import Site
from oddsight.core.tracks import Clip, Recording
from oddsight.live.scene_memory import SceneMemory

SIZE, BOX = (320, 240), (140, 150, 170, 180)
NOBODY = walker(1, 0, (0, 0), (0, 0)).clear()


def room(seed=0):
    noise = np.random.default_rng(seed).uniform(60, 170, (40, 53, 1))
    return np.repeat(cv2.resize(noise, SIZE, interpolation=cv2.INTER_CUBIC)[..., None], 3, axis=2).astype(np.uint8)


def with_parcel(picture):
    return cv2.rectangle(picture.copy(), BOX[:2], BOX[2:], (20, 40, 200), -1)


def context(**camera):
    recording = Recording((Clip("a", "a", np.zeros(1), size=SIZE),), (0.0,), NOBODY)
    return Context(recording, Site(cameras={"a": camera}), alerts_per_day=1000)


def changes(pictures, analyser=None, people=lambda t: People()):
    """One picture a second."""
    analyser = analyser or SceneAnalyser(context())
    frames = [TrackedFrame(Frame.of_picture(picture, t, float(t)), people(t)) for t, picture in enumerate(pictures)]
    return analyser.update(Chunk(len(frames), frames, is_last=True))


@pytest.mark.parametrize(("order", "direction"), [(1, "appeared"), (-1, "vanished")])
def test_an_object_that_comes_or_goes_is_reported_once(order, direction):
    before, after = [room(), with_parcel(room())][::order]
    (change,) = changes([before] * 6 + [after] * 20)
    assert (change.signal, change.start, change.before_s) == (direction, 6, 5)
    assert change.region == pytest.approx(BOX, abs=3)


@settings(max_examples=15)
@given(
    st.sampled_from([0.5, 0.7, 1.4]),
    st.integers(0, 200),
    st.integers(0, 140),
    st.integers(30, 400),
    st.sampled_from([0.6, 3, 20]),
)
def test_a_patch_of_light_or_shadow_is_no_change(gain, left, top, side, softness):
    light = cv2.rectangle(np.ones(SIZE[::-1], np.float32), (left, top), (left + side, top + side), gain, -1)
    lit = (room() * cv2.GaussianBlur(light, (0, 0), softness)[..., None]).clip(0, 255).astype(np.uint8)
    assert changes([room()] * 4 + [lit] * 5) == []


def test_a_camera_that_sways_changes_nothing():
    assert changes([with_parcel(room())] * 4 + [np.roll(with_parcel(room()), 2, axis=1)] * 6) == []


def test_what_is_taken_in_the_dark_is_missed_when_the_light_returns():
    found = changes([with_parcel(room())] * 5 + [room(1) // 2] * 6 + [room()] * 6)
    assert [one.signal for one in found] == ["vanished"]


def test_a_bag_shows_once_its_owner_has_left_it_and_names_them():
    body = np.array([[120.0, 90, 180, 190]])
    seated = cv2.rectangle(with_parcel(room()), (120, 90), (180, 150), (200, 60, 20), -1)
    owner = People(np.array([7]), body, np.zeros((1, 17, 2)), np.zeros(1), np.ones(1, bool))
    pictures = [room()] * 4 + [seated] * 20 + [with_parcel(room())] * 6
    (change,) = changes(pictures, people=lambda t: owner if 4 <= t < 24 else People())
    assert (change.signal, change.track) == ("appeared", 7) and change.region == pytest.approx(BOX, abs=3)


def test_a_plain_object_before_a_restless_pattern_has_come_and_not_gone():
    bars = np.zeros((240, 320, 3), np.uint8)
    bars[np.random.default_rng(0).random((40, 80)).repeat(6, 0).repeat(4, 1) > 0.5] = 255
    covered = cv2.rectangle(bars.copy(), BOX[:2], BOX[2:], (90, 170, 60), -1)
    assert [one.signal for one in changes([bars] * 5 + [covered] * 6)] == ["appeared"]


@pytest.mark.parametrize("with_pictures", [True, False])
def test_a_restart_keeps_the_background_unless_pictures_are_barred(with_pictures, tmp_path):
    changes([with_parcel(room())] * 5, earlier := SceneAnalyser(context()))
    stored = SceneMemory(tmp_path / "scene")
    stored.arrays = earlier.memory()
    stored.save(with_pictures)
    (later := SceneAnalyser(context())).recall(SceneMemory(tmp_path / "scene").arrays)
    assert [one.signal for one in changes([room()] * 6, later)] == ["vanished"] * with_pictures


@pytest.mark.parametrize(
    ("width", "lying", "until_s"), [(150, [2] * 9, 39), (150, [2, 2, -4], 13), (58, [1.7] * 9, None)], ids=str
)
def test_lying_needs_more_proof_in_a_tall_box_and_ends_when_they_get_up(width, lying, until_s):
    answers = iter(lying)
    finder = PeopleDown(SimpleNamespace(embedding=lambda *_: None, log_odds=lambda *_: next(answers)))
    person = People(np.array([7]), np.array([[50.0, 90, 50 + width, 190]]), has_track=np.ones(1, bool))
    found = [one for t in range(40) for one in finder.update(TrackedFrame(Frame.of_picture(room(), t, t), person), [])]
    assert max((one.end for one in found), default=None) == until_s


def cue(direction, t, box=BOX, **facts):
    return Observation(SCENE, "change", t, t + 5, 10.0, region=box, signal=direction, is_cue=True, **facts)


def alerts(cues, tracks=NOBODY, step_s=1000, until_s=1000, **camera):
    analyser, found = SceneAlerts(context(**camera)), []
    for end_s in np.arange(step_s, until_s + step_s, step_s).tolist():
        rows = tracks.filter(pl.col("t").is_between(end_s - step_s, end_s, closed="right")).sort("t")
        found += analyser.update(Chunk(end_s, tracks=rows, cues=[one for one in cues if 0 <= end_s - one.end < step_s]))
    return [(one.kind, round(one.end), one.zone) for one in found]


@pytest.mark.parametrize("step_s", [0.7, 13, 1000])
@pytest.mark.parametrize(
    ("beside", "due_s"),
    [
        (NOBODY, 40),
        (walker(2, 20, (0, 190), (100, 0), 3), 40),  # A passer-by.
        (walker(7, 20, (155, 190), (0, 0), 1), 51),  # Its owner, for a moment.
        (walker(2, 30, (155, 190), (0, 0), 30), 90),  # Anyone who stays.
    ],
)
def test_an_object_is_left_after_half_a_minute_unattended(beside, due_s, step_s):
    assert alerts([cue("appeared", 10, track=7)], beside, step_s, 100) == [("object-left", due_s, None)]


@pytest.mark.parametrize(("x", "due_s"), [(180, []), (225, [40])], ids=["had it at hand", "never touched it"])
def test_someone_a_step_away_attends_only_what_they_have_handled(x, due_s):
    def people(t):
        centre = x if t < 11 else 225
        box = np.array([[centre - 15.0, 90, centre + 15, 190]])
        return People(np.array([7]), box, np.zeros((1, 17, 2)), np.zeros(1), np.ones(1, bool))

    (change,) = changes([room()] * 10 + [with_parcel(room())] * 6, people=people)
    box = dict(zip(("x1", "y1", "x2", "y2"), people(20).boxes[0], strict=True))
    rows = pl.DataFrame({"t": np.arange(100.0), "track": 7, "label": "person"} | box)
    assert [t for _, t, _ in alerts([replace(change, confirmed=True)], rows, 5, 99)] == due_s


def test_someone_who_stays_beside_the_place_hides_a_removal_for_only_a_minute():
    guard = walker(2, 0, (155, 190), (0, 0), 200)
    assert alerts([cue("vanished", 10)], guard, 5, 200) == [("object-removed", 70, None)]


def test_the_site_file_sets_that_time_and_can_leave_objects_out():
    assert alerts([cue("appeared", 10)], left_after_s=120) == [("object-left", 130, None)]
    assert alerts([cue("appeared", 10)], recognize=["fire"]) == []


@pytest.mark.parametrize(
    "cues",
    [
        [cue("appeared", 10), cue("vanished", 20)],
        [cue("vanished", 10), cue("appeared", 13)],
        [cue("vanished", 10), cue("appeared", 11, (190, 150, 220, 180))],
    ],
    ids=["fetched", "put back", "moved aside"],
)
def test_what_is_undone_raises_nothing(cues):
    assert alerts(cues) == []


def test_a_spot_where_things_come_and_go_falls_silent_and_others_do_not():
    bay = [cue("appeared", 90_000 * day) for day in range(1, 9)]
    found = alerts([*bay, cue("appeared", 900_000, (20, 20, 50, 50))], step_s=50_000, until_s=950_000)
    assert [t // 90_000 for _, t, _ in found] == [1, 2, 3, 4, 5, 6, 10]


def test_lying_where_people_usually_lie_is_no_fall():
    lying = [replace(cue("lying", 3600 * hour + t), kind="fall") for hour in range(5) for t in (0, 1, 60)]
    assert {t // 3600 for _, t, _ in alerts(lying, step_s=20_000, until_s=20_000)} == {0, 1, 2}


def test_what_is_usual_carries_over_to_later_recordings_and_fades_between_them():
    memory, alerted = {}, []
    for day in (0, 0.1, 0.2, 0.3, 30):
        start = datetime(2026, 3, 2, tzinfo=UTC) + timedelta(day)
        recording = Recording((Clip("a", "a", np.zeros(1), start, SIZE),), (0.0,), NOBODY)
        (analyser := SceneAlerts(Context(recording))).recall(memory)
        alerted.append(bool(analyser.update(Chunk(99, tracks=NOBODY, cues=[replace(cue("lying", 10), kind="fall")]))))
        memory = analyser.memory()
    assert alerted == [True, True, True, False, True]


@pytest.mark.parametrize(("direction", "expected"), [("vanished", [("object-removed", 15, "vase")]), ("appeared", [])])
def test_removal_from_a_protected_zone_alerts_at_once(direction, expected):
    zones = {"vase": {"kind": "protected", "polygon": [(130, 140), (180, 140), (180, 190), (130, 190)]}}
    assert alerts([cue(direction, 10, confirmed=False)], zones=zones) == expected


def test_the_budget_holds_its_rate_and_lets_the_strongest_through():
    budget, scores = AlertBudget(dial_share=0.1, burst=3), np.random.default_rng(0).random(100 * 48)
    allowed = [budget.allows(score, 1800 * index, alerts_per_day=5) for index, score in enumerate(scores)]
    assert 35 <= sum(allowed) <= 60 and sum(allowed[:48]) <= 8 and len(budget.findings) < 40
    assert budget.allows(2.0, 1800 * len(scores), alerts_per_day=5)
