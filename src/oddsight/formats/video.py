"""Video files in: upright frames with their real times, one at a time."""

import threading
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from oddsight.core.errors import InputError
from oddsight.core.frame import Frame, Size
from oddsight.formats.tape import Tape

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
)
MAX_PIXELS = 8192 * 8192
_LUMA_FIRST = frozenset({"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"})
_QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
# FFmpeg can draw text files and open stills as one-frame videos.
_NOT_RECORDINGS = ("tty", "image2", "_pipe", "bin", "idf", "adf")
_SMALLEST_STEP_S, _REORDERED_S = 1e-3, 5.0


class Video:
    """An open recording. Time starts at 0 on its first frame and always rises."""

    _longest_step_s = np.inf

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.damage: str | None = None
        """After `frames` has ended: what was wrong with the file, if anything."""
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        if path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty")
        try:
            # An absolute path cannot be taken for a URL, and a playlist in disguise may reach no network.
            self._container = av.open(str(path.resolve()), container_options={"protocol_whitelist": "file"})
        except PermissionError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except av.FFmpegError as error:
            raise InputError(f"{path}: not a video, or cut off before its index ({error.strerror})") from error
        self._begin()

    def _prepare(self, codec: av.VideoCodecContext) -> None:
        codec.thread_type = "AUTO"

    def _stamp_s(self, picture: av.VideoFrame) -> float | None:
        return picture.time

    def _begin(self) -> None:
        self._tape: Tape | None = None
        self._untaped: list[av.Packet] = []
        """Those since the last key frame before the first picture."""
        self._converting = threading.Lock()
        try:
            self._read_first_picture()
        except BaseException:
            self._container.close()
            raise

    def _read_first_picture(self) -> None:
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or self._container.format.name.endswith(_NOT_RECORDINGS):
            raise InputError(f"{self.name}: not a video (it holds no moving pictures)")
        if stream.codec_context is None:
            raise InputError(f"{self.name}: its video codec is not supported")
        codec = stream.codec_context
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(f"{self.name}: {codec.width}x{codec.height} is over the limit of 8192x8192 pixels")
        self._prepare(codec)
        self._stream = stream
        self._unreadable_packets = 0
        self._pictures, self._begun = self._decode(), False
        first = next(self._pictures, None)
        if first is None:
            raise InputError(f"{self.name}: no frame can be decoded")
        self._first = first
        self._origin_s, self._now_s = self._stamp_s(first) or 0.0, 0.0
        self._begun = True
        self._turns = round(first.rotation / 90) % 4
        self._converters = {"gray": VideoReformatter(), "bgr24": VideoReformatter()}
        aspect = float(stream.sample_aspect_ratio or 1)
        self.size: Size = (first.height, first.width) if self._turns % 2 else (first.width, first.height)
        self.pixel_aspect = 1 / aspect if self._turns % 2 else aspect
        self._period_s = 1 / float(stream.guessed_rate or 25)
        if stream.duration and stream.time_base:
            self.stated_duration_s: float | None = float(stream.duration * stream.time_base)
        else:
            self.stated_duration_s = self._container.duration / av.time_base if self._container.duration else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._container.close()

    @property
    def created(self) -> datetime | None:
        """The creation time in the file's metadata. Devices without a clock write 1904 or 1970."""
        try:
            created = datetime.fromisoformat(self._container.metadata.get("creation_time", ""))
        except ValueError:
            return None
        return created if created.year > 1980 else None

    def record(self, length_s: float) -> Tape:
        """Keep the last of what `frames` goes through."""
        self._tape = Tape(self._stream.codec_context, self._turns, length_s)
        for packet in self._untaped:
            self._note(packet)
        return self._tape

    def _note(self, packet: av.Packet) -> None:
        if not self._begun:
            self._untaped = [packet] if packet.is_keyframe else [*self._untaped[-100:], packet]
        elif self._tape and packet.size:
            t = (
                float(packet.pts * packet.time_base) - self._origin_s
                if packet.pts is not None and packet.time_base
                else np.nan
            )
            self._tape.add(t if abs(t - self._now_s) < _REORDERED_S else self._now_s, packet.is_keyframe, bytes(packet))

    def frames(self) -> Iterator[Frame]:
        """Every frame, once."""
        return (self._frame(*timed) for timed in self._timed())

    def _timed(self) -> Iterator[tuple[av.VideoFrame, int, float]]:
        yield self._first, 0, 0.0
        t, step_s = 0.0, self._period_s
        for index, picture in enumerate(self._pictures, start=1):
            if (clock_s := self._stamp_s(picture)) is None:
                stamp_s = t + self._period_s
            else:
                stamp_s = clock_s - self._origin_s
                if not t - 1 <= stamp_s <= t + self._longest_step_s:  # The recorder's clock was reset.
                    self._origin_s, stamp_s = clock_s - t - step_s, t + step_s
            step_s = max(stamp_s - t, _SMALLEST_STEP_S)
            t = self._now_s = max(stamp_s, t + _SMALLEST_STEP_S)
            yield picture, index, t
        self.damage = self._describe_damage(t + step_s)

    @property
    def seeks_exactly(self) -> bool:
        """Whether it has an index, and a clock that never restarts."""
        return self._container.format.name.startswith(("mov,", "matroska")) and self._first.time is not None

    def frames_between(self, start_s: float, end_s: float) -> Iterator[Frame]:
        """The frames of one stretch, by seeking where the file allows it. Their `index` counts from its start."""
        # Streams without an index land anywhere near the target, so aim well before it.
        lead_s, timed = 0 if self._stream.frames else 15, self._timed()
        if self._first.time is not None and self._stream.time_base and start_s > lead_s + 1:
            # Pictures that are shown before a key frame may be stored after it, and need the one before.
            self._container.seek(
                int((self._origin_s + start_s - lead_s - 1) / self._stream.time_base), stream=self._stream
            )
            timed = self._timed_after_seeking()
        for index, (picture, _, t) in enumerate(one for one in timed if one[2] >= start_s):
            if t > end_s:
                return
            yield self._frame(picture, index, t)

    def _timed_after_seeking(self) -> Iterator[tuple[av.VideoFrame, int, float]]:
        t = 0.0
        for picture in self._decode():
            if picture.time is not None:
                yield picture, -1, (t := max(picture.time - self._origin_s, t + _SMALLEST_STEP_S))
        self.damage = self._describe_damage(t + self._period_s)

    def _decode(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._container.demux(self._stream):
                self._unreadable_packets += packet.is_corrupt
                self._note(packet)
                try:
                    yield from self._stream.decode(packet)
                except av.InvalidDataError:
                    self._unreadable_packets += not packet.is_corrupt
        except av.FFmpegError:
            self._unreadable_packets += 1

    def _describe_damage(self, end_s: float) -> str | None:
        stated_s = self.stated_duration_s or 0
        if self._stream.frames and self._stream.average_rate and self._container.format.name == "avi":
            stated_s = float(self._stream.frames / self._stream.average_rate)  # FFmpeg shrinks a cut AVI's duration.
        if end_s < stated_s - 1:
            return f"the recording ends at {end_s:.1f} s, though it states {stated_s:.1f} s"
        if self._unreadable_packets:
            return f"{self._unreadable_packets} damaged packets; the readable part ends at {end_s:.1f} s"
        return None

    def _frame(self, picture: av.VideoFrame, index: int, t: float) -> Frame:
        grey, bgr = partial(self._pixels, picture, "gray"), partial(self._pixels, picture, "bgr24")
        return Frame(index, t, self.size, grey, bgr, self.pixel_aspect)

    def _pixels(self, picture: av.VideoFrame, layout: str) -> np.ndarray:
        width, height = self._first.width, self._first.height
        if layout == "gray" and picture.format.name in _LUMA_FIRST and picture.width * picture.height == width * height:
            plane = picture.planes[0]
            pixels: np.ndarray = np.asarray(plane, np.uint8).reshape(-1, plane.line_size)[:height, :width]
        else:
            with self._converting:
                pixels = self._converters[layout].reformat(picture, width, height, layout, threads=1).to_ndarray()
        return cv2.rotate(pixels, _QUARTER_TURNS[self._turns]) if self._turns else pixels
