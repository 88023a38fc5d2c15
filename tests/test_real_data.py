"""Accuracy on real, labelled data. These are skipped where the data sets are missing."""

import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from scenes import film

import oddsight
from oddsight.formats.video import Video

GUARDS = Path(__file__).parents[1] / "benchmarks/guards.py"
pytestmark = pytest.mark.slow


@pytest.mark.parametrize("part", ["field_fifth", "pets", "avenue"])
def test_accuracy_has_not_fallen(data, networks, part):
    """In a process of its own, since it sets the networks' precision."""
    command = [sys.executable, GUARDS, "--data", data, "--only", part]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def clips_with(kind, scan):
    return {event.clip for event in scan.events if kind in {finding["kind"] for finding in event.findings}}


@pytest.mark.long
def test_a_scan_tells_real_fights_from_calm_people(data, networks):
    """One fight is clear, one is away from the busiest spot, and in one the detector sees nobody.

    The fight head learned from none of these clips' source videos.
    """
    fights, calm = {"fi064", "fi087", "fi097"}, {"nofi007", "nofi148"}
    scan = oddsight.scan([path for path in sorted(data.glob("fights/test/*/*")) if path.stem in fights | calm])
    assert clips_with("fight", scan) == fights
    assert calm & set(scan.tracks.filter(label="person")["clip"])


def panned(photo, video):
    """Two seconds in which the photograph drifts sideways."""
    picture, frames = cv2.imread(photo), 20
    height, width = picture.shape[0] // 2 * 2, (picture.shape[1] - frames) // 2 * 2
    return film(video, [picture[:height, left : left + width].copy() for left in range(frames)])


@pytest.mark.long
def test_a_scan_finds_real_firearms_and_none_on_unarmed_people(data, networks, tmp_path):
    """The first four photographs of each class. A scan finds three of the firearms."""
    videos = [
        panned(photo, tmp_path / f"{label}-{photo.stem}.mp4")
        for label in ("firearm", "normal")
        for photo in sorted((data / "firearms" / label).iterdir())[:4]
    ]
    found = clips_with("firearm", oddsight.scan(videos))
    assert len(found) >= 2 and all(clip.startswith("firearm-") for clip in found)


@pytest.mark.parametrize("causal", [False, True])
def test_both_escapes_from_the_lawn_are_found_with_nothing_learned(data, networks, causal):
    for clip in sorted((data / "umn-lawn/escape").iterdir()):
        assert clips_with("running", oddsight.scan(clip, causal=causal, recognition=False)) == {clip.stem}


@pytest.mark.parametrize("clip", ["room-01", "petrol-pump-night"])
def test_a_crouch_is_no_fall_and_a_lamp_is_no_fire(data, networks, clip):
    assert not oddsight.scan(data / f"field/calm/{clip}.mp4", causal=True).events


@pytest.mark.long
def test_each_stay_at_a_table_is_whole_at_one_frame_a_second(data, networks, tmp_path):
    with Video(data / "indoor/one-by-one.mp4") as video:
        by_second = {int(frame.t): frame.bgr().copy() for frame in video.frames() if frame.t % 1 < 0.05}
    zone = '[cameras.a.zones.table]\nkind = "restricted"\npolygon = [[380, 340], [560, 340], [560, 430], [380, 430]]'
    (site := tmp_path / "site.toml").write_text(zone)
    scan = oddsight.scan(film(tmp_path / "a.mp4", by_second.values(), 1), site=site, recognition=False, pose=False)
    stays_s = [one["measured"] for event in scan.events for one in event.findings if one["kind"] == "zone-entry"]
    assert len(stays_s) == 6 and min(stays_s) >= 5, stays_s
