"""The cost of empty 1080p footage against decoding it, and of a scan against one ten times as long."""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import common
import cv2
import numpy as np

from oddsight.formats.video import Video
from oddsight.formats.video_out import write_video

_DECODE = """import sys, av
with av.open(sys.argv[1]) as container:
    container.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in container.decode(video=0): pass"""


def looped(source, times, target):
    common.measure("ffmpeg", "-v", "error", "-stream_loop", times - 1, "-i", source, "-c", "copy", target)
    return target


def empty_scene(source, path):
    """Ten seconds of the scenery with sensor noise, at a camera's usual 25 frames and 4 Mbit a second."""
    with Video(source) as video:
        scenery = np.median([frame.bgr() for frame in islice(video.frames(), 0, 400, 25)], axis=0).astype(np.uint8)
    scenery = cv2.resize(scenery, (1920, 1080))
    noise = np.random.default_rng(0).integers(0, 12, (7, 540, 960, 1), np.uint8).repeat(2, 1).repeat(2, 2).repeat(3, 3)
    write_video(path, ((index / 25, cv2.add(scenery, noise[index % 7])) for index in range(250)), crf=24)
    return path


def main():
    pets = common.parser(__doc__).parse_args().data / "pets2009/s2l1.mp4"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        empty = looped(empty_scene(pets, scratch / "piece.mp4"), 30, scratch / "empty.mp4")
        decoding = common.measure(sys.executable, "-c", _DECODE, empty)
        tracking = common.oddsight_command(scratch, "track", empty, "-o", scratch / "tracks.parquet")
        rate = f"{empty.stat().st_size * 8 / 300e6:.1f} Mbit/s"
        common.row(
            "Five empty minutes", rate, f"decode: {decoding}", f"track: {tracking}", tracking.wall_s / decoding.wall_s
        )
        for video in (pets, looped(pets, 10, scratch / "long.mp4")):
            common.row(video.name, common.oddsight_command(scratch, "scan", video, "-o", scratch / "scan"))


if __name__ == "__main__":
    main()
