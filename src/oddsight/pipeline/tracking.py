"""One video through perception, with decoding in a thread of its own, and the cache of the result."""

import base64
import hashlib
import json
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from oddsight.core.frame import Size
from oddsight.core.listener import Listener
from oddsight.formats.atomic import cache_folder, staged_file
from oddsight.formats.video import Video
from oddsight.networks.detectors import Detector
from oddsight.networks.pose_estimators import PoseEstimator
from oddsight.perception.motion import Glance, MotionGate, Skipped
from oddsight.perception.tracker import Tracker
from oddsight.perception.views import ViewSampler

_READ_AHEAD_PX = 48_000_000
_CHUNK_FRAMES = 500
T = TypeVar("T")


@dataclass(frozen=True)
class TrackedVideo:
    sightings: pl.DataFrame
    frame_times_s: np.ndarray
    size: Size
    view: np.ndarray
    created: datetime | None
    damage: str | None


@dataclass(frozen=True)
class Networks:
    detector: Detector
    pose: PoseEstimator | None = None

    def release(self) -> None:
        """Free the compiled networks, which are most of a scan's memory. They load again when needed."""
        for network in filter(None, (self.detector, self.pose)):
            vars(network).pop("loaded", None)

    def tracker(self, size: Size) -> Tracker:
        pose = self.pose
        return Tracker(size, self.detector.open_view, (lambda: pose.loaded) if pose else None)


def tracked(path: Path, networks: Networks, listener: Listener) -> TrackedVideo:
    entry = cache_folder("tracks") / f"{_key(path, networks)}.parquet" if path.is_file() else None
    if entry and entry.is_file():
        with suppress(pl.exceptions.PolarsError, KeyError, ValueError):  # A damaged entry is made again.
            return _load(entry)
    with Video(path) as video, listener.task(path.name, video.stated_duration_s) as report:
        result = track_video(video, networks, report)
    assert entry is not None
    _save(result, entry)
    return result


def track_video(
    video: Video, networks: Networks, report: Callable[[float], None], chunk_frames: int = _CHUNK_FRAMES
) -> TrackedVideo:
    gate, view, tracker = MotionGate(video.size), ViewSampler(), networks.tracker(video.size)
    times_s: list[float] = []

    def look() -> Iterator[Glance | Skipped]:
        for frame in video.frames():
            times_s.append(frame.t)
            item = gate.update(frame)
            if isinstance(item, Glance):
                view.update(item)
                report(frame.t)
            yield item

    tables = []
    depth = max(4, _READ_AHEAD_PX // (video.size[0] * video.size[1]))
    with closing(_ahead(look(), min(depth, 128))) as items:
        for first in items:
            tables.append(tracker.update(_chunk(first, items, chunk_frames)))
    return TrackedVideo(pl.concat(tables), np.array(times_s), video.size, view.signature(), video.created, video.damage)


def _chunk(first: T, rest: Iterator[T], count: int) -> Iterator[T]:
    yield first
    yield from islice(rest, count - 1)


def _ahead(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """The same items, made in another thread up to `depth` ahead of their use."""
    ready: queue.Queue[tuple[T] | BaseException | None] = queue.Queue(depth)
    stop = threading.Event()

    def produce() -> None:
        try:
            for item in items:
                if stop.is_set():
                    return
                ready.put((item,))
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=produce, daemon=True)
    thread.start()
    try:
        while (message := ready.get()) is not None:
            if isinstance(message, BaseException):
                raise message
            yield message[0]
    finally:
        # The file may be closed only when the thread has left the decoder.
        stop.set()
        while thread.is_alive():
            with suppress(queue.Empty):
                ready.get_nowait()
            thread.join(0.005)


@cache
def _perception_source() -> bytes:
    """Part of the key, so that no release reads tracks that another one made."""
    package = Path(__file__).parents[1]
    files = [*package.glob("perception/*.py"), *package.glob("networks/*.py"), package / "formats/video.py"]
    return b"".join(file.read_bytes() for file in sorted([*files, Path(__file__)]))


def _key(path: Path, networks: Networks) -> str:
    used = networks.detector.fingerprint, networks.pose and networks.pose.fingerprint
    status = path.stat()
    digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns} {used}".encode())
    digest.update(_perception_source())
    with path.open("rb") as file:
        for share in (0, 0.5, 1):
            file.seek(int(share * max(status.st_size - 65_536, 0)))
            digest.update(file.read(65_536))
    return digest.hexdigest()[:32]


def _save(result: TrackedVideo, entry: Path) -> None:
    facts = {"size": result.size, "created": result.created and result.created.isoformat(), "damage": result.damage}
    metadata = {name: base64.b64encode(getattr(result, name).tobytes()).decode() for name in ("frame_times_s", "view")}
    with staged_file(entry) as staging:
        result.sightings.write_parquet(staging, metadata=metadata | {"facts": json.dumps(facts)})


def _load(entry: Path) -> TrackedVideo:
    metadata = pl.read_parquet_metadata(entry)
    facts = json.loads(metadata["facts"])
    return TrackedVideo(
        pl.read_parquet(entry, glob=False),
        np.frombuffer(base64.b64decode(metadata["frame_times_s"])),
        (facts["size"][0], facts["size"][1]),
        np.frombuffer(base64.b64decode(metadata["view"]), np.int8),
        facts["created"] and datetime.fromisoformat(facts["created"]),
        facts["damage"],
    )
