"""A critical alert needs a second look that agrees, whatever the first network says."""

from types import SimpleNamespace

import numpy as np
import pytest

from oddsight.analysers.actions.activities import FIGHT, ActivityRecogniser
from oddsight.analysers.actions.analyser import ActionAnalyser
from oddsight.analysers.actions.falls import FallRecogniser
from oddsight.analysers.actions.fire import FireRecogniser
from oddsight.analysers.actions.predictions import Prediction
from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.frames import TrackedFrame
from oddsight.core.frame import Frame
from oddsight.core.scene import People

BOX = np.array([100.0, 80, 160, 160])
ORANGE = np.array([40, 150, 255])


def observed(recogniser, pictures, people=0, rate=10):
    analyser, observations = ActionAnalyser(Context(), [recogniser]), []
    seen = People(
        np.arange(people), np.tile(BOX, (people, 1)), np.zeros((people, 17, 2)), np.zeros(people), np.ones(people, bool)
    )
    for index, picture in enumerate(pictures):
        frame = Frame.of_picture(picture, index, index / rate)
        observations += analyser.update(Chunk(frame.t, [TrackedFrame(frame, seen)]))
    return observations


def lit(left, strength):
    picture = np.full((240, 320, 3), 30, np.uint8)
    picture[100:140, left : left + 30] = strength * ORANGE
    return picture


@pytest.mark.parametrize(
    ("picture_at", "is_fire"),
    [
        (lambda index: lit(110, 1), False),
        (lambda index: lit(10 + 7 * index, 1 - index % 2 / 4), False),
        (lambda index: lit(110, 1 - index % 2 / 4), True),
    ],
    ids=["a lamp", "a gleam that moves on", "a flame"],
)
def test_a_fire_keeps_flickering_in_one_spot(picture_at, is_fire):
    sure = SimpleNamespace(log_odds=lambda window, region: 6.0)
    assert bool(observed(FireRecogniser(sure, None), map(picture_at, range(40)))) == is_fire


@pytest.mark.parametrize("rate", [0.5, 1, 3])
def test_a_fire_is_found_at_a_low_frame_rate(rate):
    sure = SimpleNamespace(log_odds=lambda window, region: 6.0)
    assert observed(FireRecogniser(sure, None), (lit(110, 1 - index % 2 / 4) for index in range(10)), rate=rate)


def test_a_fire_is_found_though_late_frames_get_no_network():
    looked_s, observations = [], []
    sure = SimpleNamespace(log_odds=lambda window, region: looked_s.append(window[-1].t) or 6.0)
    analyser = ActionAnalyser(Context(), [FireRecogniser(sure, None)])
    for index in range(100):
        frame = Frame.of_picture(lit(110, 1 - index % 2 / 4 - index / 400), index, index / 10)
        observations += analyser.update(Chunk(frame.t, [TrackedFrame(frame, is_late=index % 30 != 0)]))
    assert observations and set(looked_s) == {0, 3, 6, 9}


def fall_predictions(stood, down, frames):
    """Someone stands for a second and is then in the box `down`, in that many frames, after which the footage ends."""
    predictions, sure = [], SimpleNamespace(log_odds=lambda window, region: 3.0)
    analyser = ActionAnalyser(Context(), [FallRecogniser(sure, None)], lambda t, one: predictions.append((t, one)))
    for index, box in enumerate([stood] * 10 + [down] * frames):
        people = People(
            np.ones(1, int), np.array([box], float), np.full((1, 17, 2), np.nan), np.zeros(1), np.ones(1, bool)
        )
        frame = Frame.of_picture(lit(110, 1), index, index / 10)
        analyser.update(Chunk(frame.t, [TrackedFrame(frame, people)]))
    analyser.update(Chunk(frame.t, is_last=True))
    return predictions


@pytest.mark.parametrize(("second_opinion", "is_fall"), [(-2.0, True), (-7.0, False)])
def test_someone_who_vanishes_has_fallen_only_if_both_networks_allow_it(second_opinion, is_fall):
    sure = SimpleNamespace(log_odds=lambda window, region: 3.0)
    pictures = SimpleNamespace(embedding=lambda *_, reach: None, log_odds=lambda *_: second_opinion)
    analyser, found = ActionAnalyser(Context(), [FallRecogniser(sure, pictures)]), []
    box = np.array([[100.0, 40, 150, 200]])
    standing = People(np.ones(1, int), box, np.full((1, 17, 2), np.nan), np.zeros(1), np.ones(1, bool))
    for index in range(50):
        frame = Frame.of_picture(lit(110, 1), index, index / 10)
        found += analyser.update(Chunk(frame.t, [TrackedFrame(frame, standing if index < 10 else People())]))
    assert bool(found) == is_fall


@pytest.mark.parametrize("frames", range(15, 24))
def test_the_last_frame_is_never_two_looks_at_a_fall(frames):
    times_s = [t for t, _ in fall_predictions((100, 40, 150, 200), (80, 170, 220, 210), frames)]
    assert times_s and len(set(times_s)) == len(times_s)


@pytest.mark.parametrize(("stood", "is_fall"), [((50, 84, 90, 184), True), ((35, 84, 107, 184), False)])
def test_a_half_hidden_person_who_bends_has_not_fallen(stood, is_fall):
    predictions = fall_predictions(stood, (29, 151, 89, 208), 30)
    assert (max(one.probability for _, one in predictions) > 0.5) == is_fall


def always_a_fight(people_counted, from_s=0.0):
    def classifier(window):
        return [Prediction("fight", 0.99 if window[-1].t >= from_s else 0.01, BOX, window[0].t)]

    return ActivityRecogniser([FIGHT], classifier, 1.5, None, count_people=lambda *_: people_counted)


@pytest.mark.parametrize(("counted", "is_fight"), [(1, False), (2, True), (0, True)])
def test_nobody_fights_alone(counted, is_fight):
    assert bool(observed(always_a_fight(counted), [lit(110, 1)] * 40, people=1)) == is_fight


@pytest.mark.parametrize("has_changed", [False, True])
def test_what_a_spot_has_shown_all_along_is_no_incident(has_changed):
    pictures = [lit(110, 1)] * 300 + [lit(125 if has_changed else 110, 1)] * 40
    assert bool(observed(always_a_fight(2, from_s=30), pictures, people=2)) == has_changed
