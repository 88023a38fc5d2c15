"""Footage as recorders name, stamp and lay it out."""

import os
from datetime import UTC, datetime
from fractions import Fraction
from zoneinfo import ZoneInfo

import av
import cv2
import numpy as np
import pytest
from archives import as_dav
from hypothesis import given
from hypothesis import strategies as st
from scenes import film

import oddsight
from oddsight.formats.track_columns import TableOptions
from oddsight.formats.video import Video
from oddsight.formats.video_files import open_video, probe, real_duration_s
from oddsight.pipeline.inputs import find_inputs

ROME = ZoneInfo("Europe/Rome")
START = datetime(2026, 3, 4, 14, 5, 30, tzinfo=ROME)


def encode(path, count=20, form="mp4", codec="libx264", rate=10, first=0, options=None, metadata=None, ticks=None):
    """Each frame's grey tells its number."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=form) as container:
        container.metadata.update(metadata or {})
        stream = container.add_stream(codec, rate=Fraction(rate), options={"g": "10"} | (options or {}))
        stream.cctx.width, stream.cctx.height = 64, 48
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index in range(count):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 2 * index % 250, np.uint8), format="bgr24")
            frame.pts = first + (ticks[index] if ticks else index)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def starts(*paths):
    found = find_inputs(list(paths), TableOptions(ROME))
    assert not found.rejected
    return [start and start.timestamp() for start in found.starts.values()], found.cautions


NAMES = {
    "Hikvision NVR": "ch01_20260304140530.mp4",
    "Hikvision IP channel": "D01_20260304140530.mp4",
    "Hikvision iVMS": "Cam_01_20260309090000/Cam_01_10.5.0.11_10.5.0.11_20260304140530_20260304141000_212566.mp4",
    "Hikvision web": "2026-03-04/192.168.1.64_01_20260304140530000_6.mp4",
    "Dahua card": "2026-03-04/001/dav/14/14.05.30-14.06.12[M][0@0][0].mp4",
    "Dahua FTP": "AMC01848/2026-03-04/14hour/mp4/14.05.30-14.06.12[M][0@0][0].mp4",
    "Dahua disk": "2026-03-04/0/dav/14/0/1/98673/14.05.30-14.06.12[R][0@0][0].mp4",
    "Dahua export": "NVR_ch1_main_20260304140530_20260304150000.mp4",
    "Reolink FTP": "2026/03/04/Front garden_00_20260304140530.mp4",
    "Reolink card": "Mp4Record/2026-03-04/RecM02_20260304_140530_140612_6D28808_1A468F9.mp4",
    "UniFi, old": "Front Door - 3-4-2026, 2.05.30pm.mp4",
    "UniFi, offset": "G5 Flex 3-4-2026, 15.05.30 GMT+2 - 3-4-2026, 16.00.00 GMT+2.mp4",
    "UniFi, half hour": "G4 3-4-2026, 6.35.30pm GMT+5:30 - 3-4-2026, 7.00.00pm GMT+5:30.mp4",
    "UniFi, abbreviation": "Birds 3-4-2026, 8.05.30am EST - 3-4-2026, 8.10.00am EST.mp4",
    "UniFi, remuxed": "FCECDA30AF6E_0_rotating_2026-03-04T06.05.30-07.00.mp4",
    "UniFi backup, named by its end": "Door/2026-03-04/2026-03-04T14-05-32 motion.mp4",
    "Frigate": "recordings/2026-03-04/13/front_door/05.30.mp4",
    "Frigate, old": "recordings/2026-03/04/14/front_door/05.30.mp4",
    "Frigate cache": "door@20260304080530-0500.mp4",
    "Frigate clip": "door-1772629530.00046-f9pg1a.mp4",
    "Frigate export": "front_20260304_140530-20260304_140600_f9pg1a.mp4",
    "ZoneMinder, deep": "events/1/26/03/04/14/05/30/77-video.mp4",
    "ZoneMinder download": "Yard 2026-03-04 14_05_30 to 2026-03-04 14_10_00.mp4",
    "Blue Iris": "cam1.20260304_140530.mp4",
    "Blue Iris, UTC": "202603/CAM8.20260304_130530Z.mp4",
    "Blue Iris download": "Front Wide 2026-03-04 02.05.30 PM.mp4",
    "Synology, old": "Family Room/20260304AM/Family Room20260304-070530-1772629530.mp4",
    "Synology": "20260304PM/Door-20260304-140530-1772629530000-7.mp4",
    "Axis": "20260304_140000_857A_ACCC8EAF31F3/20260304_14/20260304_140530_5E30.mp4",
    "Milestone": "Kamera 1/04_03_2026 12_00_00 (UTC+02_00)/2026-03-04 15_05_30 (UTC+02_00).mp4",
    "MotionEye": "Camera1/2026-03-04/14-05-30.mp4",
    "ISO": "door_2026-03-04T15:05:30+02:00.mp4",
    "ISO, basic": "door_20260304T150530+0200_1.mp4",
    "UTC in words": "door 2026-03-04 13.05.30 UTC.mp4",
    "a channel's folder": "2026-03-04/02/14-05-30.mp4",
    "a channel's folder, compact": "20260304/01/140530.mp4",
    "a channel before the time": "20260304_01_140530.mp4",
    "ISO, as a file may be named": "2026-03-04T08-05-30-05-00.mp4",
    "ISO, with a fraction": "2026-03-04T13-05-30-000Z.mp4",
    "an offset after a space": "2026-03-04 18.05.30 +0500.mp4",
    "UTC after a dash": "2026-03-04_13-05-30-UTC.mp4",
    "macOS": "Screen Recording 2026-03-04 at 2.05.30\u202fPM.mp4",
    "Pixel": "PXL_20260304_130530000.mp4",
    "the time of export first": "export_2026-03-10_1200_ch01_20260304140530.mp4",
    "a counter": "door_20260304_140530-0001.mp4",
    "an end": "door_20260304_140530-150000.mp4",
    "a word that begins with Z": "20260304_140530Zoo.mp4",
    "a word like an abbreviation": "20260304_140530_WEST.mp4",
}


@pytest.mark.parametrize("recorder", NAMES)
def test_a_recorders_name_gives_the_start(tmp_path, recorder):
    encode(tmp_path / NAMES[recorder])
    assert starts(tmp_path) == ([START.timestamp()], [])


@pytest.mark.parametrize(
    ("name", "start"),
    [("cam_20260304_090500-0930.mp4", START.replace(hour=9, second=0)), ("2026-03-04_1920x1080.mp4", None),
     ("1/2026-03-04/104512/104512-video.mp4", None)],
)  # fmt: skip
def test_numbers_that_only_look_like_an_offset_or_a_time(tmp_path, name, start):
    assert starts(encode(tmp_path / name))[0] == [start and start.timestamp()]


@pytest.mark.parametrize("name", ["2026-03-04/{:06}.mp4", "2026-03-04_{:04}.mp4"])
def test_videos_that_are_counted_after_a_date_have_no_start(tmp_path, name):
    found, cautions = starts(*(encode(tmp_path / name.format(number), 5, rate=Fraction(1, 60)) for number in (1, 2, 3)))
    assert found == [None] * 3 and "counts the files" in cautions[0]


def test_videos_of_a_minute_each_after_midnight_keep_their_starts(tmp_path):
    found, _ = starts(*(encode(tmp_path / f"2026-03-04_000{minute}.mp4", 60, rate=1) for minute in (1, 2)))
    assert found == [START.replace(hour=0, minute=minute, second=0).timestamp() for minute in (1, 2)]


def test_a_path_from_inside_the_layout_still_has_its_date(tmp_path, monkeypatch):
    monkeypatch.chdir(encode(tmp_path / NAMES["Dahua card"]).parent)
    assert starts(type(tmp_path)("."))[0] == [START.timestamp()]


def test_a_dav_has_its_start_in_its_first_frame(tmp_path):
    as_dav(encode(tmp_path / "a.264", 9, "h264", options={"bf": "0"}), tmp_path / "a.dav")
    assert starts(tmp_path / "a.dav")[0] == [START.timestamp()]


def test_hikvision_axis_and_frigate_keep_the_start_in_or_beside_the_file(tmp_path):
    hikvision = encode(tmp_path / "ch01_00000000363000000.mp4", form="vob")
    clock = b"\x40\x0eHK\x01\x00\x1a" + (3 << 28 | 4 << 23 | 14 << 18 | 5 << 12 | 30 << 6).to_bytes(4) + bytes(5)
    stream_map = b"\0\0\x01\xbc\0\x1e\xe0\xff\0\x10" + clock + b"\0\x04\x1b\xe0\0\0" + bytes(4)
    content = hikvision.read_bytes()
    hikvision.write_bytes(b"IMKH" + bytes(36) + content[:14] + stream_map + content[14:])
    axis = encode(tmp_path / "20260304_080530_5E30.mkv", form="matroska")
    axis.with_suffix(".xml").write_text(
        "<RecordingBlock><StartTime>2026-03-04T13:05:30.000000Z</StartTime></RecordingBlock>"
    )
    tags = {"title": "Frigate Recording for door", "creation_time": "2026-03-04T13:05:30Z"}
    frigate = encode(tmp_path / "door_20260304_130530-20260304_130600_f9pg1a.mp4", metadata=tags)
    assert starts(hikvision, axis, frigate)[0] == [START.timestamp()] * 3


def test_footage_with_no_date_is_said_to_have_none(tmp_path, cli):
    result = cli("scan", encode(tmp_path / "1/2026-03-04/77/77-video.mp4"), "-o", tmp_path / "out", "--no-recognition")
    assert "with no date" in result.output and "with no date" in (tmp_path / "out/report.html").read_text()


def test_channels_in_folders_are_cameras_of_their_own(tmp_path):
    for channel in (1, 2):
        encode(tmp_path / NAMES["Dahua card"].replace("001", f"00{channel}"))
    assert set(oddsight.scan(tmp_path, recognition=False).frames["camera"]) == {"ch1", "ch2"}


def test_the_repeated_hour_is_settled_by_neighbours_or_by_when_a_file_was_saved(tmp_path):
    change_s = datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()

    def recording(folder, offset_s, count):
        name = f"{datetime.fromtimestamp(change_s + offset_s, ROME):%Y%m%d_%H%M%S}.mp4"
        return encode(tmp_path / folder / name, count, rate=Fraction(1, 60))

    offsets_s = range(-4500, 5000, 1500)
    found, cautions = starts(*(recording("chain", offset_s, 25) for offset_s in offsets_s))
    assert found == [change_s + offset_s for offset_s in offsets_s] and not cautions
    alone = recording("alone", 600, 2)
    assert "came twice" in starts(alone)[1][0]
    os.utime(alone, (change_s + 730,) * 2)
    assert starts(alone) == ([change_s + 600], [])


def restamped(source, target, shift_s):
    """`shift_s` takes a packet's number. A muxer would refuse such stamps, so they go straight into the bytes."""
    content, index = bytearray(source.read_bytes()), 0
    at = content.find(b"\0\0\x01\xe0")
    while at >= 0:
        for place in (at + 9, at + 14)[: {2: 1, 3: 2}.get(content[at + 7] >> 6, 0)]:
            old = int.from_bytes(content[place : place + 5])
            ticks = (old >> 33 & 7) << 30 | (old >> 17 & 0x7FFF) << 15 | old >> 1 & 0x7FFF
            ticks = (ticks + round(90_000 * shift_s(index))) % 2**33
            new = old >> 36 << 36 | ticks >> 30 << 33 | (ticks >> 15 & 0x7FFF) << 17 | (ticks & 0x7FFF) << 1
            content[place : place + 5] = (new | 0x100010001).to_bytes(5)
        at, index = content.find(b"\0\0\x01\xe0", at + 4), index + 1
    target.write_bytes(content)
    return target


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("stream") / "a.ts", 120, "mpegts", options={"bf": "0", "sc_threshold": "0"})


def assert_twelve_seconds(path):
    with Video(path) as video:
        frames = [(frame.t, frame.bgr()[0, 0, 0]) for frame in video.frames()]
    assert [t for t, _ in frames] == pytest.approx(np.arange(120) / 10, abs=0.11)
    with Video(path) as video:
        found = [(frame.t, frame.bgr()[0, 0, 0]) for frame in video.frames_between(8.55, 9.55)]
    assert found == [one for one in frames if 8.55 <= one[0] <= 9.55] and len(found) >= 9
    assert real_duration_s(probe(path)) == pytest.approx(12, abs=0.2)


@given(st.sets(st.integers(0, 119), max_size=6), st.sampled_from([9800, -3000, 300]))
def test_stray_stamps_change_no_time(stream, strays, shift_s):
    assert_twelve_seconds(restamped(stream, stream.with_name("b.ts"), lambda at: 5000 + shift_s * (at in strays)))


@pytest.mark.parametrize(
    ("before_s", "after_s", "at"),
    [(5000, -6, 60), (0, -6, 60), (2**33 / 90_000 - 6, 2**33 / 90_000 - 6, 0), (0, 3600, 65)],
    ids=["reset", "restart", "wrap", "set ahead"],
)
def test_a_clock_that_is_reset_or_wraps_goes_on(stream, tmp_path, before_s, after_s, at):
    assert_twelve_seconds(restamped(stream, tmp_path / "a.ts", lambda index: before_s if index < at else after_s))


@pytest.mark.parametrize(("form", "codec"), [("vob", "mpeg2video"), ("vob", "libx264"), ("mpegts", "libx264")])
def test_joined_recordings_with_reordered_frames_have_footage_after_the_seam(tmp_path, form, codec):
    parts = [encode(tmp_path / f"{first}.mpg", 150, form, codec, 25, first) for first in (50_000, 0)]
    (tmp_path / "a.mpg").write_bytes(b"".join(part.read_bytes() for part in parts))
    with Video(tmp_path / "a.mpg") as video:
        assert [frame.t for frame in video.frames()][-1] == pytest.approx(12, abs=0.5)
    with Video(tmp_path / "a.mpg") as video:
        assert len(list(video.frames_between(9, 10))) == pytest.approx(25, abs=2)


def test_a_real_pause_is_kept(stream, tmp_path):
    with Video(restamped(stream, tmp_path / "a.ts", lambda at: 600 * (at >= 60))) as video:
        assert [frame.t for frame in video.frames()][59:61] == pytest.approx([5.9, 606])


@pytest.mark.parametrize("form", ["mp4", "matroska", "mpegts", "avi"])
@pytest.mark.parametrize(
    "ticks",
    [[at + 1200 * (at // 20) for at in range(60)], list(range(0, 18_000, 300))],
    ids=["motion only", "time-lapse"],
)
def test_footage_at_an_uneven_or_slow_rate_keeps_its_times(tmp_path, form, ticks):
    codec, options = ("mpeg4", {}) if form == "avi" else ("libx264", {"bf": "3", "b_strategy": "0"})
    with Video(encode(tmp_path / "a", 60, form, codec, options=options, ticks=ticks)) as video:
        assert [frame.t for frame in video.frames()] == pytest.approx(np.array(ticks) / 10, abs=0.01)
        assert video.damage is None


@pytest.mark.parametrize("rate", [12, 12.5, 13, 25, 30])
@pytest.mark.parametrize(("form", "codec"), [("h264", "libx264"), ("hevc", "libx265")])
def test_a_raw_stream_has_the_rate_in_its_header_unless_told(tmp_path, rate, form, codec):
    path = encode(tmp_path / f"a.{form}", 5, form, codec, rate)
    for fps in (None, 4):
        with Video(path, fps) as video:
            assert [frame.t for frame in video.frames()] == pytest.approx(np.arange(5) / (fps or rate))


@pytest.mark.parametrize("form", ["mjpeg", "mpjpeg"])
def test_motion_jpeg_takes_its_rate_from_fps(tmp_path, form):
    path = encode(tmp_path / "a.mjpeg", 6, form, "mjpeg")
    with pytest.raises(oddsight.InputError, match="give --fps"):
        oddsight.track(path)
    assert oddsight.scan(path, fps=4, recognition=False).frames["t"].to_list() == pytest.approx(np.arange(6) / 4)


def frames_in(folder, pictures, name="{}.jpg"):
    folder.mkdir(parents=True)
    for number, picture in enumerate(pictures, start=1):
        cv2.imwrite(str(folder / name.format(number)), picture)
    return folder


def test_a_folder_of_frames_is_scanned_like_its_video(street, tmp_path):
    pictures = street.crossing()
    frames_in(tmp_path / "set/Test001", pictures, "{}.tif")
    frames_in(tmp_path / "set/Test001_gt", pictures[:5], "{}.bmp")
    (tmp_path / "site.toml").write_text("[cameras.c.lines.door]\npoints = [[400, 300], [400, 500]]")
    with pytest.raises(oddsight.InputError, match="give --fps"):
        oddsight.track(tmp_path / "set/Test001")
    options = {"site": tmp_path / "site.toml", "recognition": False}
    with pytest.warns(UserWarning, match="Test001_gt/1.bmp"):
        (event,) = oddsight.scan(tmp_path / "set", tmp_path / "out", fps=10, **options).events
    (filmed,) = oddsight.scan(film(tmp_path / "a.mp4", pictures), **options).events
    assert event.clip == "Test001" and event.start == pytest.approx(filmed.start, abs=0.15)
    assert cv2.imread(str(tmp_path / f"out/report-media/{event.id}.jpg")).mean() > 80


def test_frames_take_their_times_from_seqinfo_from_their_names_or_from_their_numbers(street, tmp_path):
    def times_s(folder, fps=None):
        with open_video(folder, fps) as video:
            return [frame.t for frame in video.frames()]

    mot = frames_in(tmp_path / "MOT17-02/img1", street.frames[:5], "{:06}.jpg")
    (mot.parent / "seqinfo.ini").write_text("[Sequence]\nframeRate=20\n")
    (mot.parent / "gt.txt").write_text("1,1,10,10,20,60,1,1,1\n")
    (mot / "000004.jpg").unlink()
    assert list(find_inputs([mot.parent], TableOptions(ROME)).names.values()) == ["MOT17-02"]
    assert times_s(mot) == pytest.approx([0, 0.05, 0.1, 0.2])
    snapshots = frames_in(tmp_path / "snapshots", street.frames[:3], "door_20260304_14053{}.jpg")
    assert times_s(snapshots) == [0, 1, 2] and starts(snapshots)[0] == [START.timestamp() + 1]
    assert times_s(snapshots, 10) == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("name", ["2026-03-04_{:06}.jpg", "2026-03-04_{:04}.jpg", "20260304140530{:03}.jpg"])
def test_a_counter_after_a_date_is_no_clock(street, tmp_path, name):
    (rejected,) = find_inputs([frames_in(tmp_path / "a", street.frames[:5], name)], TableOptions(ROME)).rejected
    assert "give --fps" in rejected
