"""Video files out: H.264 in MP4, which every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_TICKS_PER_S = 90_000


def write_video(
    path: Path, pictures: Iterable[tuple[float, np.ndarray]], rate: float = 25, crf: int = 26, preset: str = "superfast"
) -> None:
    """Take BGR pictures of one even size, each with its time in seconds. `rate` is only the stated frame rate."""
    with av.open(str(path.resolve()), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(
            "libx264", rate=Fraction(rate).limit_denominator(1001), options={"preset": preset, "crf": str(crf)}
        )
        stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
        for index, (t, bgr) in enumerate(pictures):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = bgr.shape[:2]
            frame = av.VideoFrame.from_ndarray(bgr, format="bgr24")
            frame.pts, frame.time_base = round(t * _TICKS_PER_S), Fraction(1, _TICKS_PER_S)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
