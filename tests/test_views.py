"""Moved views, covered lenses and nights, in `scan` and in `watch`."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from replays import replayed
from scenes import DOOR, film

import oddsight
from oddsight.analysers.base import Analyser
from oddsight.core.observations import Observation
from oddsight.core.tracks import Clip, confirmed
from oddsight.core.views import ViewChange
from oddsight.pipeline.analysers import ANALYSERS
from oddsight.pipeline.camera_faults import FaultFinder
from oddsight.store.database import Database
from oddsight.store.events import Events, Filter


@pytest.fixture(params=["scan", "watch"])
def kinds(request, tmp_path, monkeypatch):
    """The kinds of the events in some pictures of a camera with a restricted zone, in order."""

    def run(pictures, rate):
        video = film(tmp_path / "a.mp4", pictures, rate)
        site = tmp_path / "site.toml"
        site.write_text(f'watch.frozen_s = 0\n[cameras.a]\nsource = "a.mp4"{DOOR.format("a")}')
        if request.param == "scan":
            return [event.kind for event in oddsight.scan(video, site=site, recognition=False, pose=False).events]
        with replayed(site, monkeypatch, pose=False):
            pass
        with closing(Database(tmp_path / "oddsight-state/store.db")) as store:
            return [event["kind"] for event in Events(store, "local").page(Filter(), 99, None)[0]]

    return run


def mirrored(pictures):
    return [np.ascontiguousarray(picture[:, ::-1]) for picture in pictures]


def test_zones_are_held_off_while_the_camera_shows_another_view(street, kinds):
    crossing = street.crossing()[::2]
    moved = [street.empty] * 15 + mirrored(crossing + [street.empty] * 10)
    assert kinds(moved, 5) == ["camera-moved"]


@pytest.mark.parametrize("command", ["scan", "watch"])
def test_an_ignored_area_hides_nobody_in_another_view(street, tmp_path, monkeypatch, command):
    crossing = street.crossing()[::2]
    video = film(tmp_path / "a.mp4", crossing + mirrored(crossing + [street.empty] * 10), 5)
    zone = '[cameras.a.zones.road]\nkind = "ignore"\npolygon = [[100, 340], [700, 340], [700, 460], [100, 460]]'
    (site := tmp_path / "site.toml").write_text(f'watch.frozen_s = 0\n[cameras.a]\nsource = "a.mp4"\n{zone}')
    if command == "scan":
        tracks = oddsight.scan(video, site=site, recognition=False, pose=False).tracks
    else:
        with replayed(site, monkeypatch, pose=False):
            pass
        tracks = oddsight.track(site)
    times_s = confirmed(tracks).filter(label="person")["t"]
    assert times_s.min() >= 6 and len(times_s) > 10


def test_an_ignored_area_is_painted_only_in_the_view_that_it_was_drawn_on(street, tmp_path, request):
    class Painted(Analyser):
        uses_frames = True

        def update(self, chunk):
            painted = [one.t for one in chunk.frames if one.frame.grey()[350:450, 110:690].std() == 0]
            return [Observation("test", "painted", t, t, 1.0, reason="Painted") for t in painted]

    ANALYSERS.append(Painted)
    request.addfinalizer(ANALYSERS.pop)
    for hour, pictures in enumerate([[street.empty] * 10, mirrored([street.empty] * 10)]):
        film(tmp_path / f"in/ch01_20260301_1{hour}0000.mp4", pictures, 5)
    zone = '[cameras.a.zones.road]\nkind = "ignore"\npolygon = [[100, 340], [700, 340], [700, 460], [100, 460]]'
    (site := tmp_path / "site.toml").write_text(zone)
    events = oddsight.scan(tmp_path / "in", site=site, recognition=False, pose=False).events
    assert sorted((event.time.hour, event.kind) for event in events) == [(10, "painted"), (11, "camera-moved")]


def test_zones_hold_again_once_the_camera_is_turned_back(street, kinds):
    pictures = [street.empty] * 15 + mirrored([street.empty] * 35) + street.crossing(before_s=7)[::2]
    assert sorted(kinds(pictures, 5)) == ["camera-moved", "zone-entry"]


def test_lights_that_go_out_raise_nothing_and_a_covered_lens_does(street, kinds):
    day, night = [street.empty] * 10, [street.empty // 20] * 10
    covered = [np.full_like(street.empty, 6)] * 10
    assert kinds(day + night + day + night + day + covered + day, 1) == ["camera-blocked"]


def test_dark_hours_count_as_watched(street, tmp_path, monkeypatch):
    film(tmp_path / "a.mp4", [street.empty] * 10 + [street.empty // 20] * 30, 1)
    (site := tmp_path / "site.toml").write_text('cameras.a.source = "a.mp4"')
    with replayed(site, monkeypatch, pose=False):
        pass
    (model,) = tmp_path.glob("oddsight-state/normal/*/*/model.json")
    assert json.loads(model.read_text())["cameras"][0]["watched_s"] == pytest.approx(39, abs=1)


@pytest.mark.parametrize("has_site", [False, True])
def test_a_channel_whose_view_changes_between_files_is_reported_once(street, tmp_path, has_site):
    crossing = street.crossing()[::2]
    for hour, pictures in enumerate([[street.empty] * 10, mirrored(crossing), mirrored(crossing)]):
        film(tmp_path / f"in/ch01_20260301_1{hour}0000.mp4", pictures, 5)
    (site := tmp_path / "site.toml").write_text(DOOR.format("a"))
    scan = oddsight.scan(tmp_path / "in", site=site if has_site else None, recognition=False, pose=False)
    assert [(event.kind, event.time.hour) for event in scan.events] == [("camera-moved", 11)]


def test_a_night_with_no_light_at_all_is_learned_and_the_same_by_day_is_not():
    finder, evening = FaultFinder(), datetime(2026, 3, 1, 18, tzinfo=UTC)

    def blocked_hours(day, from_h, until_h):
        """Hours count from six in the evening."""
        changes = [ViewChange(0, "clear", np.ones(64 * 48, np.int8)), ViewChange(3600 * from_h, "black")]
        changes.append(ViewChange(3600 * until_h, "clear"))
        clip = Clip("a", "a", np.arange(86_400.0), evening + timedelta(days=day), view_changes=changes)
        return [(fault.start_s / 3600, fault.end_s / 3600) for fault in finder.with_faults(clip).faults]

    assert blocked_hours(0, 2, 12) == [(2, 12)]
    assert blocked_hours(1, 1.5, 12.5) == []
    assert blocked_hours(2, 18, 18.5) == [(18, 18.5)]
    assert blocked_hours(3, 3, 16) == [(14, 16)]
