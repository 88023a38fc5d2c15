"""Live video in: RTSP, HTTP or a local device. Addresses hold passwords, so no message repeats one."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import av

from oddsight.core.errors import InputError
from oddsight.core.frame import Frame
from oddsight.formats import certificates
from oddsight.formats.addresses import Address, is_network_address
from oddsight.formats.connections import connection_cause
from oddsight.formats.video import Video

_OPEN_S, _SILENCE_S = 15.0, 3.0
_LONGEST_DAMAGE_S = 10.0
_MOST_DRIFT_S = 2.0
_DEVICE = re.compile(r"(?:(v4l2|dshow|avfoundation):|(?=/dev/))(.+)")
_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,udp,tcp,tls,http,https,httpproxy,crypto",
    "rtsp_flags": "prefer_tcp",
    "allowed_media_types": "video",
    "analyzeduration": "500000",
}
_DEVICE_OPTIONS = {"avfoundation": {"framerate": "30"}}
"""Its default of 29.97 is a rate that few cameras offer."""
_SEI_UNITS = {"h264": "6", "hevc": "39|40"}


class LoginRefused(InputError):
    """Recorders lock an address out after a few of these."""


@dataclass(frozen=True, repr=False)
class StreamSource:
    address: str
    trust: certificates.Trust = None


def is_stream(source: str) -> bool:
    return is_network_address(source) or bool(_DEVICE.match(source))


def _opened(source: StreamSource) -> av.container.InputContainer:
    try:
        if device := _DEVICE.match(source.address):
            kind = device[1] or "v4l2"
            return av.open(device[2], format=kind, options=_DEVICE_OPTIONS.get(kind), timeout=(_OPEN_S, _SILENCE_S))
        if not (address := Address.of(source.address)):
            raise InputError("its address cannot be read")
        return _connected(address, source.trust)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(_cause(error)) from None


def _connected(address: Address, trust: certificates.Trust) -> av.container.InputContainer:
    with ExitStack() as stack:
        tls = stack.enter_context(certificates.ffmpeg_options(address, trust)) if address.is_encrypted else {}
        for url in address.urls():
            try:
                return av.open(url, options=_OPTIONS | tls, timeout=(_OPEN_S, _SILENCE_S))
            except av.HTTPUnauthorizedError:
                continue
            except av.HTTPForbiddenError:
                raise LoginRefused("this user may not see it, or has been locked out") from None
    raise LoginRefused("the user name or the password is wrong" if address.user else "it needs a name and a password")


def _cause(error: Exception) -> str:
    match error:
        case av.ExitError():
            error = TimeoutError()
        case av.HTTPNotFoundError() | av.HTTPBadRequestError():
            return "it has no stream at that path"
        case av.InvalidDataError():
            return "what answers there is no video stream"
    if isinstance(error, av.FFmpegError | OSError):
        return connection_cause(error) or error.strerror or "it cannot be opened"
    return "this system has no such kind of device"


class Stream(Video):
    """Its damaged frames are left out, up to the next key frame."""

    _longest_step_s = 30.0
    _is_file = False

    def __init__(self, source: StreamSource) -> None:
        self.name, self.damage = "the stream", None
        self._container = _opened(source)
        # Motion JPEG has no times of its own.
        self._timed_on_arrival = self._container.format.name in ("mpjpeg", "mjpeg")
        self.is_recorded = bool(self._container.duration) or self._container.format.name == "hls"
        """Whether it would arrive faster than it happened."""
        self._begin()

    def _pictures_in(self, packet: av.Packet) -> list[av.VideoFrame]:
        try:
            return self._stream.decode(packet)
        except av.FFmpegError:
            # Cameras put notes of their own in SEI units, often malformed. These come first, so nothing is decoded yet.
            if not (units := _SEI_UNITS.get(self._stream.codec_context.name)):
                raise
        remover = av.BitStreamFilterContext(f"filter_units=remove_types={units}", self._stream)
        size = packet.size
        if not (rest := remover.filter(packet)) or rest[0].size >= size:
            raise av.InvalidDataError(0, "a damaged picture")
        return self._stream.decode(rest[0])

    def _prepare(self, codec: av.VideoCodecContext) -> None:
        # Decoding several frames at once would delay each by as many. Errors are raised rather than concealed.
        codec.thread_type, codec.options = "SLICE", {"err_detect": "explode"}

    def _stamp_s(self, picture: av.VideoFrame) -> float | None:
        return time.monotonic() if self._timed_on_arrival or picture.time is None else picture.time

    def frames(self) -> Iterator[Frame]:
        faults, damaged_until_s = self._unreadable_packets, 0.0
        for picture, index, t in self._timed():
            if picture.key_frame:
                damaged_until_s = 0.0
            if self._unreadable_packets > faults and not picture.key_frame and not damaged_until_s:
                damaged_until_s = t + _LONGEST_DAMAGE_S
            faults = self._unreadable_packets
            if (picture.width, picture.height) != (self._first.width, self._first.height):
                return
            if t >= damaged_until_s and not picture.is_corrupt:
                yield self._frame(picture, index, t)

    def packet_times_s(self) -> Iterator[float]:
        """In place of `frames`, for a stream that is only copied. Nothing more is decoded."""
        begun_s = time.monotonic()
        for packet in self._demuxer:
            self._now_s = time.monotonic() - begun_s
            if packet.pts is not None and packet.time_base:
                ahead_s = float(packet.pts * packet.time_base) - self._origin_s - self._now_s
                self._origin_s += ahead_s if abs(ahead_s) > _MOST_DRIFT_S else 0
            self._note(packet)
            yield self._now_s
