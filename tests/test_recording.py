"""Streams are copied to disk, and the footage around events is kept."""

import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import av
import numpy as np
import pytest
from scenes import moving_pattern
from servers import until

from oddsight.core.site import Site
from oddsight.core.tracks import NOBODY, Clip
from oddsight.core.watch_settings import Watch
from oddsight.formats.site_file import parse_site
from oddsight.formats.video import Video
from oddsight.live.archiver import Archiver
from oddsight.live.health import camera_event
from oddsight.live.upkeep import Upkeep
from oddsight.recording import recorder as recorders
from oddsight.recording.evidence import ClipRequest, write_evidence
from oddsight.recording.recorder import Recorder
from oddsight.store.events import Events
from oddsight.store.rows import Entry, Stretch
from oddsight.store.state import State
from oddsight.store.tracks import watched_spans_s

ORIGIN_S = 1_800_000_000.0


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setattr(recorders, "_STORED_WITHIN_S", -1)
    (state := State(parse_site("", tmp_path / "site.toml"))).create()
    yield state
    state.database.close()


@pytest.fixture(scope="module")
def quarter_hour(tmp_path_factory):
    return moving_pattern(tmp_path_factory.mktemp("long") / "a.mp4", 900, "32x24")


def recorded(state, path, mode="events"):
    recorder = Recorder(state.recordings, "a", mode)
    with Video(path) as video, closing(video.copy_to(lambda t: recorder.open_segment(ORIGIN_S, t, video.size, "c"))):
        for frame in video.frames():
            if frame.index % 500 == 0:
                recorder.writer.flush()
    recorder.writer.flush()
    return camera_of(recorder)


def camera_of(recorder):
    registry = SimpleNamespace(is_due_for_saving=False)
    site = SimpleNamespace(site=Site())
    return SimpleNamespace(name="a", recorder=recorder, is_private=False, registry=registry, site=site)


def store_event(state, start_s, end_s):
    event = camera_event("a", "fire", "why", datetime.fromtimestamp(ORIGIN_S + start_s, UTC))
    Events(state.database, state.node).write(Entry(replace(event, clip="c", start=start_s, end=end_s), False))


def upkeep(state):
    return Upkeep(state, Events(state.database, state.node))


def kept_starts_s(state):
    return sorted(int(path.name.split("_")[0]) / 1000 - ORIGIN_S for path in state.recordings.glob("*/2*/*.mkv"))


@pytest.mark.parametrize(
    "options",
    [["-bf", "2"], ["-c:v", "libx265", "-x265-params", "log-level=none:open-gop=0"], ["-c:v", "mjpeg"]],
    ids=str,
)
def test_segments_hold_the_very_frames_at_their_times(state, tmp_path, options):
    camera = recorded(state, path := moving_pattern(tmp_path / "a.mp4", 25, "96x64", *options))
    copied = camera.recorder.excerpt("c", ORIGIN_S, (0, 25), 0)
    assert len(copied.segments) == 3
    with Video(path) as video:
        for frame, copy in zip(video.frames(), copied.frames_between(0, 25), strict=True):
            assert copy.t == pytest.approx(frame.t, abs=0.002) and np.array_equal(copy.grey(), frame.grey())


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("events", [*range(80, 350, 10)]),
        ("activity", [*range(80, 350, 10), 490, 500, 510]),
        ("all", [*range(0, 590, 10)]),
    ],
)
def test_what_is_kept_depends_on_the_mode_and_the_last_minutes_wait(state, quarter_hour, mode, expected):
    camera = recorded(state, quarter_hour, mode)
    store_event(state, 205, 225)
    camera.recorder.note_activity(ORIGIN_S + 503, ORIGIN_S + 506)
    upkeep(state).run_once([camera], Watch())
    assert kept_starts_s(state) == expected and len(list(state.recordings.glob("*/recent/*"))) == 31


def test_the_limits_of_space_and_age_hold_and_the_oldest_goes_first(state, quarter_hour, monkeypatch):
    camera, tidying = recorded(state, quarter_hour, "all"), upkeep(state)
    whole = camera.recorder.bytes
    for share in (0.6, 0.2):
        tidying.run_once([camera], Watch(keep_gb=share * whole / 1e9))
        assert (
            0.8 * share * whole < sum(path.stat().st_size for path in state.recordings.rglob("*.mkv")) < share * whole
        )
        assert kept_starts_s(state)[-1:] == ([580] if share > 0.5 else [])
    later_s = time.time() + 400
    monkeypatch.setattr(time, "time", lambda: later_s)
    tidying.run_once([camera], Watch())
    assert kept_starts_s(state)[-1] == 890
    later_s += 31 * 86_400
    tidying.run_once([camera], Watch())
    assert not list(state.recordings.rglob("*.mkv")) and not tidying.problems


def test_a_clip_is_cut_after_a_kill_from_a_torn_segment_and_keeps_its_shape(state, tmp_path):
    recorded(state, moving_pattern(tmp_path / "a.mp4", 18, "96x64", "-vf", "setsar=2"))
    last = max(state.recordings.rglob("*.mkv"))
    last.write_bytes(last.read_bytes()[: last.stat().st_size // 2])
    store_event(state, 12, 12.5)
    requests = []
    upkeep(state).recover([camera_of(Recorder(state.recordings, "a", "events"))], Watch(), requests.append)
    facts = write_evidence(*requests, tmp_path / "clip.mp4")
    with av.open(tmp_path / "clip.mp4") as clip:
        assert (clip.streams.video[0].codec_context.width, clip.streams.video[0].codec_context.height) == (192, 64)
        assert facts["start"] == pytest.approx(7, abs=0.11) and facts["start"] + clip.duration / av.time_base > 12.5


def test_a_store_that_fails_drops_no_footage_and_is_reported(state, quarter_hour):
    camera, tidying = recorded(state, quarter_hour), upkeep(state)
    with state.database.writing() as connection:
        connection.exec_driver_sql("ALTER TABLE events RENAME TO gone")
    tidying.run_once([camera], Watch())
    assert {part for part, _ in tidying.problems} == {"recording", "retention"}
    assert len(list(state.recordings.rglob("*.mkv"))) == 90


def test_tracks_are_stored_while_a_clip_is_still_being_written(state, monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(Archiver, "_write_clip", lambda *_: may_finish.wait())
    for thread in (archiver := Archiver(state)).threads:
        thread.start()
    clip = Clip("a", "c", np.zeros(1), datetime.fromtimestamp(ORIGIN_S, UTC), (32, 24))
    archiver.add(ClipRequest(None, None, clip.size, 0, 5, NOBODY, "none"))
    archiver.add(Stretch(clip, (0, 0.0), (50, 5.0), []))
    assert until(lambda: watched_spans_s(state.database, "a", 0, np.inf)) == [(ORIGIN_S, ORIGIN_S + 5)]
    may_finish.set()
    archiver.stop()
