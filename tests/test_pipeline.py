"""`scan` and `watch` are one pipeline."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scenes
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from replays import listed, replayed
from scenes import film, saved, walker
from servers import until

import oddsight
from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.rules.engine import RuleEngine
from oddsight.core.scene import Objects, People
from oddsight.core.site import Site
from oddsight.core.tracks import Clip, Recording, chunks
from oddsight.formats.result_folder import RECORD
from oddsight.formats.video import Video
from oddsight.live.archiver import Archiver
from oddsight.pipeline.analysers import ANALYSERS
from oddsight.pipeline.networks import Networks
from oddsight.store.database import Database
from oddsight.store.events import Events, Filter
from oddsight.tracking.state_log import TrackStateLog

RULES = """
zones.door = { kind = "restricted", polygon = [[560, 300], [760, 300], [760, 380], [560, 380]] }
zones.bench = { loiter_s = 3, polygon = [[100, 400], [400, 400], [400, 560], [100, 560]] }
lines.kerb.points = [[300, 250], [300, 370]]
"""


def site_for(video, rules=""):
    (site := video.with_suffix(".toml")).write_text(
        f'watch.frozen_s = 0\n[cameras.yard]\nsource = "{video.name}"\n{rules}'
    )
    return site


def replay(site, monkeypatch, **options):
    with replayed(site, monkeypatch, pose=False, **options) as client:
        until(lambda: not any(event["open"] for event in listed(client)))
    # Its last events are stored as it stops.
    database = Database(site.parent / "oddsight-state/store.db")
    events = Events(database, "local").page(Filter(), 500, None)[0]
    database.close()
    return events


def gists(events):
    """All but the id, the clip's name and the date, which a replay takes from the time of day."""
    keys = "start", "end", "kind", "severity", "score", "tracks", "zone", "reason", "findings"
    return sorted(([event[key] for key in keys] for event in events), key=str)


def random_scene(street, rate, seed):
    """People who walk, stop or run, at speeds that the tracker can follow at that rate."""
    random, duration_s = np.random.default_rng(seed), np.clip(60 / rate, 12, 100)
    walking_px_s = min(60, 14 * rate)
    people = []
    for speed in [1, 1, 1, random.choice([0.2, 1]), random.uniform(3, 4.5)]:
        begin_s = random.uniform(0, 0.6 * duration_s)
        way = random.choice([-1, 1])
        people.append(
            (begin_s, 384 - way * random.uniform(0, 330), random.uniform(300, 540), way * speed * walking_px_s)
        )
    for t in np.arange(0, duration_s, 1 / rate):
        feet = [(x + velocity * (t - begin_s), y) for begin_s, x, y, velocity in people if t >= begin_s]
        yield street.with_people(*[(x, y) for x, y in feet if 25 < x < 740])


def scripted_scene(rate, seed):
    """The number of frames, and the tracker's rows: many walk to the right, and the last few do something else."""
    random, frames = np.random.default_rng(seed), int(np.clip(25 * rate, 200, 600))
    duration_s, tables = frames / rate, []
    for track in range(1, 41):
        is_odd = track > 37
        start_s = duration_s * (random.uniform(0.6, 0.7) if is_odd else random.uniform(0, 0.9))
        speed_px_s = min(80, 30 * rate) * random.normal(1, 0.1) * (random.choice([-1, 0.05, 4]) if is_odd else 1)
        index = np.arange(int(start_s * rate), frames)
        x = (40 if speed_px_s > 0 else 720) + speed_px_s * (index - index[0]) / rate + random.normal(0, 0.4, len(index))
        y = random.uniform(280, 540)
        rows = pl.DataFrame({"track": track, "frame": index, "x1": x - 19, "y1": y - 100, "x2": x + 19, "y2": y})
        tables.append(rows.filter(pl.col("x1") > 0, pl.col("x2") < 768))
    return frames, pl.concat(tables).with_columns(label=pl.lit("person"), confidence=1, observed=True, has_track=True)


class ScriptedTracker:
    """Stands in for the detector and the tracker, which cannot follow a crowd at every frame rate."""

    def __init__(self, rows):
        self._rows, self._times_s = rows, {}

    def update(self, item):
        frame = getattr(item, "frame", item)
        self._times_s[frame.index] = frame.t

    def people(self, t):
        return People()

    def objects(self):
        return Objects()

    def no_track_states(self):
        return TrackStateLog(with_poses=False).table()

    @property
    def has_track_states(self):
        return self._rows["frame"].is_in(list(self._times_s)).any()

    def track_states(self):
        times_s, self._times_s, empty = self._times_s, {}, self.no_track_states()
        rows = self._rows.filter(pl.col("frame").is_in(list(times_s))).sort("frame", "track")
        rows = rows.with_columns(t=pl.col("frame").replace_strict(times_s, return_dtype=pl.Float64))
        return pl.concat([empty, rows], how="diagonal_relaxed").cast(empty.schema)


def assert_same_events(video, monkeypatch):
    site = site_for(video, f"alerts_per_day = 20000\n{RULES}")
    scan = oddsight.scan(video, site=site, causal=True, alerts_per_day=20_000, recognition=False, pose=False)
    assert gists(replay(site, monkeypatch)) == gists(map(vars, scan.events)) != []
    return {finding["source"] for event in scan.events for finding in event.findings}


@pytest.mark.slow
@settings(max_examples=2)
@example(rate=0.5, seed=0)
@example(rate=30, seed=0)
@given(rate=st.floats(-1, 4.9).map(lambda power: round(2**power, 1)), seed=st.integers(1, 1000))
@pytest.mark.long
def test_a_replay_and_a_causal_scan_give_the_same_events_while_learning(tmp_path_factory, street, rate, seed):
    frames, rows = scripted_scene(rate, seed)
    video = film(tmp_path_factory.mktemp("scene") / "scene.mp4", [street.empty] * frames, rate)
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Networks, "tracker", lambda *_: ScriptedTracker(rows))
        monkeypatch.setattr(Archiver, "add", lambda *_: None)  # Clips would take most of the time.
        sources = assert_same_events(video, monkeypatch)
    assert seed or sources == {"trajectory", "rules"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("seed", "rate"), [*(pytest.param(*one, marks=pytest.mark.long) for one in [(0, 0.5), (2, 2)]), (4, 12)]
)
def test_they_do_so_with_the_real_tracker_too(tmp_path, street, monkeypatch, seed, rate):
    assert_same_events(film(tmp_path / "scene.mp4", random_scene(street, rate, seed), rate), monkeypatch)


@pytest.mark.long
def test_the_default_live_learner_finds_a_runner_and_no_passer_by(tmp_path, street, monkeypatch):
    def feet(t):
        walkers = [(40 + 60 * (t - 4 * n), 330 + 37 * n % 120) for n in range(7) if t >= 4 * n]
        return [(x, y) for x, y in [*walkers, (40 + 260 * (t - 30), 520)] if 25 < x < 740]

    video = film(tmp_path / "a.mp4", (street.with_people(*feet(t)) for t in np.arange(0, 35, 0.1)))
    (event,) = replay(site_for(video), monkeypatch)
    assert event["kind"] == "running" and 30 < event["start"] < 32


def test_the_analyser_in_the_manual_works_in_scan_and_in_watch(tmp_path, street, monkeypatch, request):
    (code,) = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/architecture.md").read_text(), re.S)
    assert len(code.splitlines()) < 40
    exec(code, names := {})
    ANALYSERS.append(names["LightsOut"])
    request.addfinalizer(ANALYSERS.pop)
    lit, dark = [street.empty] * 10, [street.empty // 4] * 10
    video = film(tmp_path / "room.mp4", lit + dark[:1] + lit + dark + lit, rate=5)
    (event,) = oddsight.scan(video, tmp_path / "result", recognition=False, pose=False).events
    assert (event.kind, event.reason, event.tracks) == ("lights-out", "The lights have gone out", [])
    assert (event.start, event.end) == pytest.approx((4.2, 6.0), abs=0.21)
    assert (tmp_path / f"result/report-media/{event.id}.mp4").is_file()
    assert oddsight.scan(video, recognition=False, pose=False).events == [event]  # From the cache.
    assert gists(replay(site_for(video), monkeypatch)) == gists([vars(event)])


def test_a_scan_writes_a_store_with_its_events_and_tracks(tmp_path):
    runner = walker(999, 30, (30, 320), (280, 0), 2.5)
    scan = oddsight.scan(saved(tmp_path / "tracks.csv", scenes.crowd(30), runner), tmp_path / "result")
    database = Database(tmp_path / "result/store.db")
    events = Events(database, "local")
    assert gists(events.page(Filter(), 9, None)[0]) == gists(map(vars, scan.events)) != []
    assert events.picture(scan.events[0].id)[:2] == b"\xff\xd8"
    database.close()
    (tmp_path / "site.toml").write_text('watch.state = "result"')
    columns = "track", "frame", "t", "x1", "y2"
    stored = oddsight.track(tmp_path / "site.toml")
    assert_frame_equal(stored.select(columns), scan.tracks.select(columns), check_row_order=False)
    oddsight.scan(tmp_path / "tracks.csv", tmp_path / "result")  # Having been read, it is still replaced.


def test_a_scan_does_not_replace_a_sites_store(tmp_path):
    tracks = saved(tmp_path / "a.csv", scenes.crowd(20))
    oddsight.scan(tracks, tmp_path / "out")
    (tmp_path / "out" / RECORD).unlink()
    (tmp_path / "out/store.db").unlink()
    Database(tmp_path / "out/store.db").close()
    with pytest.raises(oddsight.InputError, match=r"store\.db: Oddsight did not write it"):
        oddsight.scan(tracks, tmp_path / "out")


@pytest.mark.parametrize(
    "edit", [{"privacy": "blur"}, {"lines": {"l": {"points": [[0, 0], [9, 9]]}}}, {"loiter_s": 21}]
)
def test_loitering_timers_go_on_when_the_camera_is_edited(edit):
    tracks = walker(1, 0, (300, 300), (0, 0), 25)
    recording = Recording((Clip("a", "a", np.zeros(1)),), (0.0,), tracks)

    def context(loiter_s=20, **more):
        zone = {"loiter_s": loiter_s, "polygon": [[200, 200], [400, 200], [400, 400], [200, 400]]}
        return Context(recording, Site.model_validate({"cameras": {"a": {"zones": {"z": zone}, **more}}}))

    engine, observations = RuleEngine(context()), []
    for index, chunk in enumerate(chunks(tracks, 50)):
        if index == 3:
            engine.reconfigure(context(**edit))
        observations += engine.update(Chunk(chunk["t"][-1], tracks=chunk))
    assert observations[0].end == pytest.approx(edit.get("loiter_s", 20))


@pytest.mark.slow
@pytest.mark.parametrize("rate", [2, pytest.param(5, marks=pytest.mark.long)])
def test_a_fast_replay_keeps_the_footage_around_an_event(tmp_path, street, monkeypatch, rate):
    walk = [street.with_people((x, 400)) for x in np.linspace(330, 470, 4 * rate)]
    video = film(tmp_path / "a.mp4", [street.empty] * 10 * rate + walk + [street.empty] * 90 * rate, rate)
    with replayed(site_for(video, scenes.DOOR.format("yard")), monkeypatch, pose=False) as client:
        (event,) = until(lambda: listed(client, kind="zone-entry"))
        clip = until(lambda: client.get(f"/api/events/{event['id']}").json()["video"])
        (tmp_path / "clip.mp4").write_bytes(client.get(f"/api/events/{event['id']}/clip").content)
    with Video(tmp_path / "clip.mp4") as cut:
        end_s = clip["start"] + max(frame.t for frame in cut.frames())
    assert (clip["start"], end_s) == pytest.approx((event["start"] - 5, event["end"] + 5), abs=1.01 / rate)
