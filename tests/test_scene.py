"""The scene analyser from end to end, with real networks."""

import cv2
import numpy as np
import pytest
import safetensors.numpy
from replays import listed, replayed
from scenes import film
from servers import free_port, until

import oddsight
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.scene.flow_field import FlowField, frame_surprises
from oddsight.core.frame import Frame
from oddsight.formats.video import Video

PLINTH = 'zones.vase = { kind = "protected", polygon = [[490, 370], [560, 370], [560, 440], [490, 440]] }'


def with_case(street):
    """A red suitcase with a handle."""
    picture = cv2.rectangle(street.empty.copy(), (500, 392), (550, 430), (40, 30, 160), -1)
    cv2.rectangle(picture, (515, 382), (535, 392), (20, 20, 20), 3)
    return cv2.line(picture, (500, 405), (550, 405), (20, 20, 60), 2)


def has_red_inset(jpeg):
    """The insets lie at the top left, far from the case, and the lawn there is not red."""
    blue, green, red = cv2.split(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int))
    height, width = red.shape
    is_red = (red - np.maximum(blue, green) > 70)[: 2 * height // 5]
    side = min(width // 3, 2 * height // 5)
    return [bool(is_red[:, left : left + side].mean() > 0.05) for left in (0, side)]


def holds_pictures(memory):
    return any(array.dtype == np.uint8 for array in safetensors.numpy.load_file(memory).values())


def test_a_left_object_is_shown_before_and_after(street, tmp_path):
    video = film(tmp_path / "a.mp4", [street.empty] * 5 + [with_case(street)] * 33, rate=1)
    (event,) = oddsight.scan(video, tmp_path / "result").events
    assert (event.kind, event.severity, event.start, event.end) == ("object-left", "warning", 5, 35)
    assert event.reason.startswith("An object has been left, and nobody has been with it for 30 s, at the")
    assert has_red_inset((tmp_path / f"result/report-media/{event.id}.jpg").read_bytes()) == [False, True]


@pytest.mark.parametrize("privacy", ["none", "blur"])
def test_what_is_taken_while_watch_is_down_is_missed_unless_no_picture_may_be_kept(
    street, tmp_path, monkeypatch, privacy
):
    (site := tmp_path / "site.toml").write_text(
        f'watch = {{ frozen_s = 0, privacy = "{privacy}" }}\n[cameras.a]\nsource = "a.mp4"\n{PLINTH}'
    )
    for picture in (with_case(street), street.empty):
        film(tmp_path / "a.mp4", [picture] * 12, rate=1)
        with replayed(site, monkeypatch) as client:
            events = listed(client)
            pictures = [client.get(f"/api/events/{event['id']}/picture").content for event in events]
    (memory,) = tmp_path.glob("oddsight-state/normal/*/scene.safetensors")
    assert holds_pictures(memory) == (privacy == "none")
    expected = [("object-removed", "critical", "vase")] if privacy == "none" else []
    assert [(event["kind"], event["severity"], event["zone"]) for event in events] == expected
    assert all(has_red_inset(picture) == [True, False] for picture in pictures)

    # A privacy mode erases what was stored before it, even while the camera is offline.
    site.write_text(f'watch.privacy = "blur"\ncameras.a.source = "rtsp://127.0.0.1:{free_port()}/a"')
    with oddsight.watching(site, port=0, recognition=False):
        until(lambda: not holds_pictures(memory))


def test_a_theft_is_found_when_a_new_file_begins_while_the_thief_hides_the_object(street, tmp_path):
    def with_thief(scene, places_x):
        people = (street.with_fallen((x, 520), 0) for x in places_x)
        return [np.where((one != street.empty).any(axis=2, keepdims=True), one, scene) for one in people]

    coming = with_thief(with_case(street), [*range(645, 525, -20), 525, 525])
    going = with_thief(street.empty, range(525, 760, 20))
    film(tmp_path / "a_20260302_100000.mp4", [with_case(street)] * 8 + coming, rate=2)
    film(tmp_path / "a_20260302_100008.mp4", going + [street.empty] * 24, rate=2)
    (event,) = oddsight.scan(tmp_path, tmp_path / "result").events
    assert (event.kind, event.clip) == ("object-removed", "a_20260302_100008")
    assert has_red_inset((tmp_path / f"result/report-media/{event.id}.jpg").read_bytes()) == [True, False]


def test_a_parcel_that_is_thrown_over_real_walkers_surprises_the_flow(street):
    field, cues = FlowField(), []
    for index, picture in enumerate(street.frames):
        if (flown := index - 100) in range(12):
            picture, x, y = picture.copy(), 200 + 36 * flown, 240 + (flown - 6) ** 2
            picture[y : y + 38, x : x + 50] = with_case(street)[392:430, 500:550]
        cues += field.update(TrackedFrame(Frame.of_picture(picture, index, index / 10)))
    surprises = frame_surprises(np.arange(120) / 10, cues, causal=True)
    assert surprises[100:].max() > 2 * surprises[:100].max()


def test_someone_who_is_down_from_the_start_is_a_fall(data, networks, tmp_path):
    """The clip's last picture, in which he lies still."""
    with Video(data / "field/incidents/fall-above-07.mp4") as video:
        picture = next(video.frames_between(10, 11)).bgr()
    (event,) = oddsight.scan(film(tmp_path / "a.mp4", [picture] * 12, rate=1), causal=True).events
    assert event.kind == "fall" and event.reason.startswith("A person has been lying on the ground for")
