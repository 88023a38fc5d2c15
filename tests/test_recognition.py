"""The built-in recognisers and phrases, on real networks."""

import json
from dataclasses import replace

import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import film

import oddsight
from oddsight.analysers import crops
from oddsight.analysers.actions import attribution, clip_classifiers, objects
from oddsight.analysers.actions.activities import FIGHT, ActivityRecogniser, busiest_regions
from oddsight.analysers.actions.analyser import ActionAnalyser
from oddsight.analysers.actions.confirmation import Confirmations
from oddsight.analysers.actions.predictions import Prediction
from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.frames import TrackedFrame
from oddsight.core.findings import RECOGNISED
from oddsight.core.frame import Frame
from oddsight.core.scene import People
from oddsight.networks.recognisers import Encoders

BOX = np.array([0.0, 0, 10, 10])


@pytest.fixture(scope="module")
def blaze(street, tmp_path_factory):
    """It burns from 2 s to 5 s, and again from 35 s."""
    flames = [street.with_flames(seed) for seed in range(15)]
    pictures = [street.empty] * 10 + flames + [street.empty] * 150 + flames
    return film(tmp_path_factory.mktemp("blaze") / "blaze.mp4", pictures, rate=5)


def test_fire_is_one_critical_event_with_a_picture_of_why(blaze, tmp_path, page):
    (event,) = oddsight.scan(blaze, tmp_path, explain="activation").events
    assert (event.kind, event.severity, event.tracks) == ("fire", "critical", [])
    assert 2 <= event.start < 3.5 and event.end > 35
    x1, y1, x2, y2 = event.findings[0]["box"]
    assert x1 < 350 < x2 and y1 < 450 < y2
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(f"video[src$='{event.id}-why.mp4']").is_visible()
    assert (tmp_path / f"report-media/{event.id}-why.mp4").stat().st_size > 1000
    assert oddsight.scan(blaze, recognition=False).events == []


@pytest.mark.parametrize(
    "entry",
    [
        'zones.hearth = { kind = "ignore", polygon = [[150, 200], [550, 200], [550, 576], [150, 576]] }',
        'recognize = ["fall"]',
    ],
)
def test_a_fireplace_can_be_left_out(blaze, tmp_path, entry):
    (tmp_path / "site.toml").write_text(f"[cameras.a]\nsize = [768, 576]\n{entry}")
    assert oddsight.scan(blaze, site=tmp_path / "site.toml").events == []


@pytest.mark.parametrize("folder", ["hall", "export"])
def test_a_fireplace_does_not_hide_a_smaller_fire(street, tmp_path, folder):
    """The second video has no name that tells its camera, so only its background can."""

    def picture(seed):
        both = street.with_flames(seed)
        both[120:264, 600:720] = cv2.resize(street.with_flames(seed + 50)[280:520, 250:450], (120, 144))
        return both

    hearth = 'zones.hearth = { kind = "ignore", polygon = [[200, 230], [500, 230], [500, 560], [200, 560]] }'
    (site := tmp_path / "site.toml").write_text(f'[cameras.hall]\nsize = [768, 576]\nsource = "hall"\n{hearth}')
    videos = [film(tmp_path / folder / "b.mp4", [street.empty] * 25 + [picture(seed) for seed in range(15)], rate=5)]
    videos.append(film(tmp_path / "hall/a.mp4", [street.empty] * 5, rate=5))
    (event,) = oddsight.scan(videos, site=site).events
    x1, y1, x2, y2 = event.findings[0]["box"]
    assert (event.camera, event.kind) == ("hall", "fire") and x1 < 660 < x2 and y1 < 220 < y2


@pytest.mark.long
def test_two_falls_of_one_person_minutes_apart_each_have_their_time(street, tmp_path):
    walk = [street.with_fallen((x, 480), 0) for x in np.linspace(300, 420, 8)]
    down = [street.with_fallen((420, 480), degrees) for degrees in np.linspace(0, 88, 4)]
    fall = walk + down + [down[-1]] * 20 + down[::-1] + walk[::-1]
    video = film(tmp_path / "a.mp4", fall + [street.empty] * (1000 - len(fall)) + fall, rate=5)
    falls = [event for event in oddsight.scan(video, pose=False).events if event.kind == "fall"]
    assert [event.start for event in falls] == pytest.approx([1.4, 201.4], abs=1)
    assert falls[0].id != falls[1].id


def test_passers_by_and_a_ticking_clock_are_nothing(street, tmp_path):
    dark = [
        cv2.cvtColor(cv2.cvtColor(picture // 2, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        for picture in street.frames[:60]
    ]
    for index, picture in enumerate(dark):
        cv2.putText(picture, f"00:08:{index * 37 % 100:02}", (20, 50), cv2.FONT_HERSHEY_SIMPLEX, 1.5, (255,) * 3, 3)
    events = oddsight.scan(film(tmp_path / "a.mp4", dark)).events
    assert not [event for event in events if event.kind in RECOGNISED]


@pytest.mark.parametrize("stays_down", [True, False])
def test_a_fall_needs_someone_to_stay_down(street, tmp_path, stays_down):
    walk = [street.with_fallen((x, 480), 0) for x in np.linspace(300, 420, 15)]
    down = [street.with_fallen((420, 480), degrees) for degrees in np.linspace(0, 88, 8)]
    rest = [down[-1]] * 40 if stays_down else down[::-1] + walk[::-1] + walk
    falls = [
        event for event in oddsight.scan(film(tmp_path / "a.mp4", walk + down + rest)).events if event.kind == "fall"
    ]
    assert [(event.tracks, 0.5 < event.start < 2.3) for event in falls] == [([1], True)] * stays_down


def test_phrases_from_the_site_file(walk, tmp_path):
    phrases = '["a tripod", "an elephant", "A person playing the violin"]'
    (site := tmp_path / "site.toml").write_text(f'recognize = []\nphrases = {phrases}\npriority = ["tripod"]')
    found = [event for event in oddsight.scan(walk, site=site).events if "box" in event.findings[0]]
    assert {event.kind for event in found} == {"tripod"}
    assert found[0].reason.startswith("This looks like a tripod")


def test_recognize_goes_on_past_a_bad_file(street, walk, tmp_path, cli):
    for name, picture in (("fire/=a.PNG", street.with_flames(0)), ("Normal/b.jpg", street.frames[0])):
        (tmp_path / "in" / name).parent.mkdir(parents=True)
        cv2.imwrite(tmp_path / "in" / name, picture)
    (tmp_path / "bad.jpg").write_text("no picture")
    result = cli(
        "recognize", tmp_path / "in", tmp_path / "bad.jpg", walk, "-o", tmp_path / "out.csv", "--explain", "contours"
    )
    table = pl.read_csv(tmp_path / "out.csv")
    assert (result.exit_code, "bad.jpg: not a picture" in result.output) == (2, True)
    assert table.columns == ["file", "label", *RECOGNISED]
    assert table["label"].to_list() == ["normal", "fire", "normal"]
    assert [path.name for path in (tmp_path / "out-why").glob("*.jpg")] == ["=a.jpg"]
    metrics = json.loads(cli("evaluate", tmp_path / "out.csv", tmp_path / "in").output)
    assert (metrics["auc"], metrics["confusion"]["fire"]) == (1, {"fire": 1, "normal": 0})


def test_hiding_what_is_marked_lowers_the_score_more_than_hiding_elsewhere(street):
    tracked = TrackedFrame(Frame.of_picture(street.with_flames(1)))
    probe = attribution.probe(
        clip_classifiers.fire_classifier(Encoders()), "fire", [tracked], crops.whole(tracked.frame.size)
    )
    for how in ("activation", "saliency"):
        marked = probe.maps(how) > np.quantile(probe.maps(how), 0.8)
        hidden, elsewhere = (probe.score(probe.rgb * ~mask[..., None]) for mask in (marked, marked[:, ::-1]))
        assert hidden < elsewhere - 1
    assert probe.filters().std() > 5


def test_one_frame_stands_for_eight_equal_ones(street):
    """In this order, it also shows that a run on one frame leaves nothing behind in OpenVINO's kernels."""
    rgb, encoders = clip_classifiers.shown([TrackedFrame(Frame.of_picture(street.empty))], BOX * 50), Encoders()
    assert (
        clip_classifiers.encoded(encoders, rgb)[0] @ clip_classifiers.encoded(encoders, rgb.repeat(8, axis=0))[0]
        > 0.995
    )


def test_the_fight_classifier_runs_where_two_people_struggle(street):
    classified, observations = [], []

    def classifier(window):
        classified.append((window[-1].t, busiest_regions(window, crops.agitation(window))[0]))
        return [Prediction("fight", 0.95 if window[-1].t > 5 else 0.01, classified[-1][1], window[0].t)]

    analyser = ActionAnalyser(
        Context(), [ActivityRecogniser([FIGHT], classifier, 1.5, None, count_people=lambda *_: 2)]
    )
    for index in range(80):
        feet = np.array(
            [(100 + 3 * index, 200), (600, 400)] if index < 50 else [(500 + 14 * (index % 2), 400), (530, 400)]
        )
        corners = np.tile(feet, 2) + np.array([-20, -97, 20, 0])
        people = People(np.array([7, 8]), corners, np.zeros((2, 17, 2)), np.zeros(2), np.ones(2, bool))
        frame = Frame.of_picture(street.with_people(*feet), index, index / 10)
        observations += analyser.update(Chunk(frame.t, [TrackedFrame(frame, people)]))
    x1, _, x2, _ = observations[0].region
    assert sum(t < 5 for t, _ in classified) == 1  # The sweep.
    assert observations[0].end < 7 and x1 < 510 < x2 and x2 - x1 < 500
    assert {one.track for one in observations} == {7, 8}


@given(st.lists(st.floats(0, 1), max_size=30))
def test_no_single_prediction_and_no_doubtful_one_makes_an_incident(chances):
    confirmations, before = Confirmations(), 0.0
    for chance in chances:
        if confirmations.update(FIGHT, Prediction("fight", chance, BOX, 0), [], 0):
            assert chance > 0.5 and before > 0.5
        before = max(before, chance)


@pytest.mark.parametrize(
    ("second", "at_s", "since_s"),
    [
        ({}, 2, 0),
        ({}, 200, None),
        ({"box": BOX + 300}, 2, None),
        ({"person": 2}, 2, None),
    ],
)
def test_predictions_add_up_only_for_one_person_or_place_and_only_for_a_while(second, at_s, since_s):
    confirmations = Confirmations()
    first = Prediction("fight", 0.99, BOX, 0, person=1 if "person" in second else None)
    assert confirmations.update(FIGHT, first, [], 0) is None
    confirmations.expire(at_s, 0.1)
    later = replace(first, since_s=at_s, **second)
    cusum = confirmations.update(FIGHT, later, [], at_s)
    assert (cusum and cusum.since_s) == since_s
    assert confirmations.update(FIGHT, later, [], at_s + 1).since_s == (at_s if since_s is None else 0)


@pytest.mark.parametrize(("left", "by_iou", "by_diou"), [(35, True, True), (42, False, True), (300, False, False)])
def test_a_firearm_counts_only_on_a_person(left, by_iou, by_diou):
    cells = objects.Cells(np.array([[left, 40, left + 10, 50.0]]), {"firearm": np.ones(1)}, (1, 1))
    person = People(np.ones(1), np.array([[0, 0, 40, 100.0]]))
    assert [objects.on_a_person(cells, person, overlap)[0] for overlap in ("iou", "diou")] == [by_iou, by_diou]
