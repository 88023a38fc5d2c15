"""Stored footage that needs no network to make. Each frame shows its own number, so a test can read the time."""

import struct
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import av
import numpy as np
import polars as pl

from oddsight.core.findings import Event
from oddsight.core.tracks import Clip
from oddsight.formats.site_file import read_site
from oddsight.store.events import Events
from oddsight.store.rows import Entry, Stretch
from oddsight.store.segments import KeptSegments
from oddsight.store.state import State
from oddsight.store.tracks import write_stretch

SIZE, FPS, BITS = (320, 180), 10, 10
START = datetime(2026, 3, 1, 22, 38, tzinfo=UTC)
"""23:38 in Rome."""
START_S = START.timestamp()
H264 = ("-c:v", "libx264", "-preset", "veryfast", "-g", "20", "-sc_threshold", "0")
H265 = ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=0:keyint=20:scenecut=0")
TEXTURE = (
    np.random.default_rng(0).integers(0, 2, (SIZE[1] // 2, SIZE[0] // 2), np.uint8).repeat(2, 0).repeat(2, 1) * 200
)
BOXES = {1: (40, 60, 90, 170), 2: (200, 60, 250, 170)}
SITE = """timezone = "Europe/Rome"
[cameras.door]
source = "rtsp://127.0.0.1:9/door"
zones.mat = { kind = "restricted", polygon = [[20, 100], [120, 100], [120, 170], [20, 170]] }
[cameras.hall]
source = "rtsp://127.0.0.1:9/hall"
"""


def numbered(path, first, count, *options):
    frames = np.repeat(TEXTURE[None], count, axis=0)
    for frame, number in zip(frames, range(first, first + count), strict=True):
        frame[:32] = np.repeat([255 * (number >> bit & 1) for bit in range(BITS)], SIZE[0] // BITS)
    source = ["-f", "rawvideo", "-pix_fmt", "gray", "-s", "x".join(map(str, SIZE)), "-r", str(FPS), "-i", "-"]
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["ffmpeg", "-v", "error", *source, "-pix_fmt", "yuv420p", *(options or H264), "-y", path]
    subprocess.run(command, input=frames.tobytes(), check=True)
    return path


def as_dav(raw, path):
    """Bare H.264 of ten frames a second in Dahua's container, from 2026-03-04 14:05:30 on."""
    with av.open(raw) as source, path.open("wb") as dav:
        picture = source.streams.video[0].codec_context
        about = bytes([0x80, 0, picture.width // 8, picture.height // 8, 0x81, 0, 8, FPS])
        for index, packet in enumerate(filter(lambda packet: packet.size, source.demux())):
            date = 26 << 26 | 3 << 22 | 4 << 17 | 14 << 12 | 5 << 6 | 30 + index // FPS
            length, kind = 24 + len(about) + packet.size + 8, 0xFD if packet.is_keyframe else 0xFC
            header = struct.pack("<4s4BIIIHBB", b"DHAV", kind, 0, 0, 0, index, length, date, 100 * index, len(about), 0)
            dav.write(header + about + bytes(packet) + struct.pack("<4sI", b"dhav", length))


def number_in(bgr):
    height, width = bgr.shape[:2]
    return sum(int(bgr[height // 12, int((bit + 0.5) * width / BITS), 1] > 127) << bit for bit in range(BITS))


def event_at(t, camera="door", kind="zone-entry", length_s=3.0, **more):
    finding = {"source": "rules", "kind": kind, "track": 1, "start": t, "end": t + length_s, "peak": t, "reason": "Why"}
    time = datetime.fromtimestamp(START_S + t, UTC)
    key = f"{int.from_bytes(camera.encode()[:2]):04x}{round(10 * t) % 2**32:08x}"
    event = Event(key, camera, "a", t, t + length_s, time, kind, "warning", 12, [1], None, f"At {t:g} s", [finding])
    return replace(event, **more)


def stopped_site(folder):
    """`door` has H.264 from 0 to 30 s and from 60 to 70 s, and `hall` H.265 to 20 s. `gone` has only an event.

    Two people stand at the door from 12 to 18 s, and from 62 to 65 s.
    """
    (path := folder / "site.toml").write_text(SITE)
    (state := State(read_site(path))).create()
    with closing(state.database):
        kept = KeptSegments(state.database, state.node, state.recordings)
        for camera, starts_s, codec in (("door", (0, 10, 20, 60), H264), ("hall", (0, 10), H265)):
            for t in starts_s:
                file = numbered(state.recordings / camera / f"{t}.mkv", FPS * t, FPS * 10, *codec)
                kept.add(camera, file, START_S + t, START_S + t + 9.9, file.stat().st_size)
        frames = [*range(120, 180), *range(620, 650)]
        rows = [(track, frame, frame / FPS, "person", *box) for frame in frames for track, box in BOXES.items()]
        table = pl.DataFrame(rows, ["track", "frame", "t", "label", "x1", "y1", "x2", "y2"], orient="row")
        clip = Clip("door", "a", np.zeros(1), START, SIZE)
        write_stretch(state.database, state.node, Stretch(clip, (0, 0.0), (700, 70.0), [table]))
        for event in (event_at(13.0, zone="mat"), event_at(62.0), event_at(5.0, "gone")):
            Events(state.database, state.node).write(Entry(event, open=False))
    return path
