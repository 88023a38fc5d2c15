"""One video through perception, with decoding in a thread of its own, and the cache of the result."""

import base64
import hashlib
import json
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from oddsight.core.frame import Size
from oddsight.core.listener import Listener
from oddsight.formats.atomic import cache_folder, staged_file
from oddsight.formats.video import Video
from oddsight.perception.motion import Glance, MotionGate, Skipped
from oddsight.perception.views import ViewSampler
from oddsight.pipeline.perceiving import Networks
from oddsight.recognition.repertoire import Repertoire

_READ_AHEAD_PX = 48_000_000
_CHUNK_FRAMES = 500
_PERCEPTION = ("perception/*.py", "networks/*.py", "formats/video.py", "pipeline/tracking.py")
_RECOGNITION = ("recognition/**/*.py", "recognition/fight/*", "pipeline/perceiving.py")
T = TypeVar("T")


@dataclass(frozen=True)
class TrackedVideo:
    sightings: pl.DataFrame
    frame_times_s: np.ndarray
    size: Size
    view: np.ndarray
    created: datetime | None
    damage: str | None
    signs: pl.DataFrame | None = None


def tracked(path: Path, networks: Networks, listener: Listener, repertoire: Repertoire | None = None) -> TrackedVideo:
    with Video(path) as video:
        recipe = f"{networks.fingerprint} {hashlib.sha256(source_of(*_PERCEPTION)).hexdigest()}"
        entry, signs_entry = cache_folder("tracks") / f"{file_key(path, recipe)}.parquet", None
        if repertoire:
            recipe += f" {repertoire.fingerprint} {hashlib.sha256(source_of(*_RECOGNITION)).hexdigest()}"
            signs_entry = cache_folder("tracks") / f"{file_key(path, recipe)}.signs"
        # An entry that is missing or damaged is made again.
        with suppress(OSError, pl.exceptions.PolarsError, KeyError, ValueError):
            return replace(_load(entry), signs=pl.read_parquet(signs_entry, glob=False) if signs_entry else None)
        with listener.task(path.name, video.stated_duration_s) as report:
            result = track_video(video, networks, report, repertoire=repertoire)
    _save(result, entry)
    if signs_entry and result.signs is not None:
        with staged_file(signs_entry) as staging:
            result.signs.write_parquet(staging)
    return result


def track_video(
    video: Video, networks: Networks, report: Callable[[float], None], chunk_frames: int = _CHUNK_FRAMES,
    repertoire: Repertoire | None = None,
) -> TrackedVideo:  # fmt: skip
    gate, view, perceiver = MotionGate(video.size), ViewSampler(), networks.perceiver(video.size, repertoire)
    times_s: list[float] = []

    def look() -> Iterator[Glance | Skipped]:
        for frame in video.frames():
            times_s.append(frame.t)
            item = gate.update(frame)
            if isinstance(item, Glance):
                view.update(item)
                report(frame.t)
            yield item

    tables, signs = [], None
    depth = max(4, _READ_AHEAD_PX // (video.size[0] * video.size[1]))
    with closing(_ahead(look(), min(depth, 128))) as items:
        for count, item in enumerate(items, start=1):
            perceiver.update(item)
            if count % chunk_frames == 0:
                tables.append(perceiver.tracker.sightings())
    if perceiver.recogniser:
        perceiver.recogniser.flush()
        signs = perceiver.recogniser.signs()
    sightings = pl.concat([*tables, perceiver.tracker.sightings()])
    return TrackedVideo(sightings, np.array(times_s), video.size, view.signature(), video.created, video.damage, signs)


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
def source_of(*patterns: str) -> bytes:
    """Part of a cache's key, so that no release reads what another one made."""
    package = Path(__file__).parents[1]
    return b"".join(file.read_bytes() for pattern in patterns for file in sorted(package.glob(pattern)))


def file_key(path: Path, recipe: str) -> str:
    status = path.stat()
    digest = hashlib.sha256(os.fsencode(f"{status.st_size} {status.st_mtime_ns} {recipe}"))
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
