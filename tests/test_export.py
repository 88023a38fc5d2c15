"""A stretch of footage as a zip file."""

import getpass
import hashlib
import json
import subprocess
import zipfile
from contextlib import closing

import numpy as np
import pytest
from archives import BOXES, FPS, H265, START_S, number_in, numbered, stopped_site

import oddsight
from oddsight.formats.video import Video
from oddsight.store.database import Database
from oddsight.store.segments import KeptSegments


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The hall also has H.264 from 20 to 25 s, and footage of the next day."""
    site = stopped_site(tmp_path_factory.mktemp("export"))
    state = site.with_name("oddsight-state")
    with closing(database := Database(state / "store.db")):
        kept = KeptSegments(database, "local", state / "recordings")
        for t, options in ((20, ()), (86_400, H265)):
            file = numbered(state / f"recordings/hall/{t}.mkv", FPS * t % 1000, 50, *options)
            kept.add("hall", file, START_S + t, START_S + t + 4.9, 1)
    return site


def unpacked(path):
    """The video's frames with their times, and its subtitles with theirs."""
    zipfile.ZipFile(path).extractall(folder := path.with_suffix(""))
    for line in (folder / "SHA256SUMS").read_text().splitlines():
        assert hashlib.sha256((folder / line[66:]).read_bytes()).hexdigest() == line[:64]
    command = ["ffmpeg", "-v", "error", "-i", folder / "video.mp4", "-f", "null", "-", "-c:s", "text", "-f", "srt", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not done.stderr
    cues = [cue.splitlines() for cue in done.stdout.strip().split("\n\n")]
    with Video(folder / "video.mp4") as video:
        frames = [(frame.t, frame.bgr().copy()) for frame in video.frames()]
    return frames, {float(times[6:12].replace(",", ".")): text for _, times, text in cues}


def test_a_stretch_across_files_and_a_gap_is_copied(site, tmp_path, cli):
    result = cli(
        "export", site, "--camera", "Door", "--since", "23:38:13", "--until", "11:39:04 pm", "-o", tmp_path / "a.zip"
    )
    assert "no footage from 2026-03-01T23:38:30.000+01:00 to 2026-03-01T23:39:00.000" in " ".join(result.output.split())
    frames, subtitles = unpacked(tmp_path / "a.zip")
    assert [number_in(bgr) for _, bgr in frames][:220] == [*range(120, 300), *range(600, 640)] and len(frames) < 226
    assert np.diff([t for t, _ in frames[:220]]) == pytest.approx(0.1, abs=0.002)
    assert (subtitles[0], subtitles[17], subtitles[18]) == tuple(
        f"2026-03-01 23:{one} CET" for one in ("38:12", "38:29", "39:00")
    )
    with Video(site.parent / "oddsight-state/recordings/door/20.mkv") as original:
        assert np.array_equal(next(original.frames()).bgr(), frames[80][1])
    manifest, events = (json.loads((tmp_path / f"a/{name}.json").read_text()) for name in ("export", "events"))
    assert (manifest["exported_by"], manifest["re_encoded"], len(manifest["parts"])) == (getpass.getuser(), False, 3)
    assert [(one["start"], one["video_s"]) for one in events] == [(13, 1), (62, 20)]
    with pytest.raises(oddsight.InputError, match="not replaced"):
        oddsight.export(site, tmp_path / "a.zip", camera="door", since="23:38", until="23:39")


@pytest.mark.parametrize(("until", "is_encoded"), [("23:38:19", False), ("23:38:23", True)])
def test_it_is_encoded_anew_only_where_the_encoding_changes(site, tmp_path, until, is_encoded):
    made = oddsight.export(site, tmp_path / "a.zip", camera="hall", since="2026-03-01T23:38:08", until=until)
    frames, subtitles = unpacked(tmp_path / "a.zip")
    numbers = [number_in(bgr) for _, bgr in frames]
    assert made["re_encoded"] == is_encoded and not made["gaps"]
    assert numbers[: FPS * int(until[-2:]) - 80] == list(range(80, FPS * int(until[-2:])))
    assert subtitles[5].endswith("23:38:13 CET")


def test_all_but_the_chosen_person_is_blurred(site, tmp_path, cli):
    cli(
        "export",
        site,
        "--camera",
        "door",
        "--since",
        "23:38:16",
        "--until",
        "23:38:20",
        "--keep",
        1,
        "-o",
        tmp_path / "a.zip",
    )
    frames, _ = unpacked(tmp_path / "a.zip")

    def sharp(bgr):
        places = (*BOXES.values(), (130, 60, 170, 170))  # The last is of someone whom the tracker has missed.
        return [bgr[y1:y2, x1:x2, 1].std() > 50 for x1, y1, x2, y2 in places]

    assert (sharp(frames[5][1]), sharp(frames[-1][1])) == ([True, False, False], [False] * 3)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"since": "23:38:40", "until": "2026-03-01T23:38:50"}, "on no day"),
        ({"since": "2026-03-01 23:38:40", "until": "23:38:50"}, "no footage from 2026-03-01 23:38:40 CET to"),
        ({"camera": "hall"}, "on 2026-03-01, 2026-03-02; add the date"),
        ({"camera": None}, "choose one of door, hall, gone"),
        ({"since": "2026-03-01", "until": "2026-03-03"}, "at most 24 hours"),
        ({"since": "2026-03-02", "until": "2026-03-01"}, "must end after it begins"),
        ({"since": "yesterday"}, "--since: write it as"),
        ({"since": "2026-10-25T02:30"}, "the clocks change"),
        ({"keep": [7]}, "track 7 is not in view"),
        ({"keep": [1], "until": "23:40"}, "may be two people"),
    ],
)
def test_what_cannot_be_exported_is_named(site, tmp_path, options, named):
    with pytest.raises(oddsight.InputError, match=named):
        oddsight.export(site, tmp_path / "a.zip", **{"camera": "door", "since": "23:38", "until": "23:39"} | options)
    assert not list(tmp_path.iterdir())
