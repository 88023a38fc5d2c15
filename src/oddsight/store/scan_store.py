"""A scan's events and tracks, as a SQLite store of the kind that `watch` keeps."""

import json
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import filelock
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.tracks import Clip, Recording
from oddsight.formats.cache import CacheEntry
from oddsight.formats.own_files import SCAN_STORE_ID, is_scan_store
from oddsight.store.carry_over import carry_over
from oddsight.store.rows import LOCAL_NODE, SCAN_FACTS, Entry, Json, Stretch
from oddsight.store.second_masks import masks_of, packed
lazy from oddsight.store.database import Database

if TYPE_CHECKING:
    from oddsight.workflows.scan_cameras import CameraScan

STORE_FILE, _LOCK_FILE = "store.db", ".store.lock"
_MIGRATIONS = Path(__file__).with_name("migrations") / "versions"
_STRETCH_ROWS = 200_000


def write_scan_store(
    folder: Path, result: Path, cameras: Sequence[CameraScan], pictures: Mapping[str, Path], facts: Json
) -> None:
    """`folder` is where the files for the folder `result` are staged. The work in an earlier store there is kept."""
    path = shutil.copyfile(_empty_store(), folder / STORE_FILE)
    try:
        with closing(sqlite3.connect(path)) as connection:
            # The folder is only staged, so a crash needs no journal.
            connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            connection.execute(f"PRAGMA application_id = {SCAN_STORE_ID}")
            with connection:
                _insert(connection, "switches", [{"name": SCAN_FACTS, "value": facts}])
                _insert(
                    connection, "pictures", ({"event": key, "jpeg": one.read_bytes()} for key, one in pictures.items())
                )
                for camera in cameras:
                    _insert_camera(connection, camera, result)
            if _holds_work(result / STORE_FILE):
                Database(result / STORE_FILE).close()  # It may be of an earlier release.
                carry_over(connection, result / STORE_FILE)
            connection.execute("PRAGMA journal_mode = WAL")  # As `Database` would set it, so reading changes nothing.
    except sqlite3.OperationalError as error:
        raise OSError(None, str(error), str(path)) from error


@contextmanager
def sole_use(result: Path) -> Iterator[None]:
    """A verdict that is given while a scan replaces the store would be lost."""
    lock = filelock.FileLock(result / _LOCK_FILE, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{result}: `oddsight review` or another scan is using this folder; stop that first") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it only on release.
            (result / _LOCK_FILE).unlink()
        lock.release()


def _holds_work(path: Path) -> bool:
    if not is_scan_store(path):
        return False
    with closing(sqlite3.connect(path)) as connection:
        return any(
            connection.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone() for table in ("reviews", "users", "audit")
        )


def _insert_camera(connection: sqlite3.Connection, camera: CameraScan, result: Path) -> None:
    origins_s = camera.origins_s
    for scanned in camera.scans:
        entries = (Entry(event, open=False, marks=scanned.marks[event.id]) for event in scanned.events)
        _insert(connection, "events", (entry.row(LOCAL_NODE, origins_s[entry.event.clip]) for entry in entries))
        stretches = _stretches(scanned.spilled.open())
        _insert(connection, "tracks", (one.row(LOCAL_NODE, origins_s[one.clip.name]) for one in stretches))
    _insert(connection, "videos", (_video_row(clip, origins_s[clip.name], result) for clip in camera.clips))
    for layer, spans_s in (("footage", camera.footage_spans_s()), ("activity", camera.active_spans_s())):
        key = {"camera": camera.name, "layer": layer, "node": LOCAL_NODE, "written_s": time.time()}
        hours = masks_of(spans_s).items()
        _insert(connection, "coverage", (key | {"hour": hour, "seconds": packed(mask)} for hour, mask in hours))


def _video_row(clip: Clip, origin_s: float, result: Path) -> Json:
    """A video is looked for where it was, and then where it would be if it had moved with the result."""
    paths, size_bytes = [], None
    if clip.video:
        paths.append(str(clip.video.resolve()))
        with suppress(ValueError):  # They are on different drives.
            paths.append(str(clip.video.resolve().relative_to(result.resolve(), walk_up=True)))
        size_bytes = clip.video.stat().st_size if clip.video.is_file() else None
    span = {"origin_s": origin_s, "start_s": origin_s + float(clip.frame_times_s[0]), "end_s": origin_s + clip.end_s}
    return span | {
        "camera": clip.camera,
        "clip": clip.name,
        "paths": paths,
        "bytes": size_bytes,
        "fps": clip.assumed_fps,
    }


def _empty_store() -> Path:
    """It is made once, since SQLAlchemy and Alembic take longer to import than a small scan takes."""

    def make(folder: Path) -> None:
        Database(folder / STORE_FILE).close()

    revisions = sorted(path.name for path in _MIGRATIONS.glob("*.py"))
    return CacheEntry("compiled", repr(revisions)).get(make) / STORE_FILE


def _insert(connection: sqlite3.Connection, table: str, rows: Iterable[Json]) -> None:
    for row in rows:
        values = [json.dumps(value) if isinstance(value, list | dict) else value for value in row.values()]
        connection.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)


def _stretches(recording: Recording) -> Iterator[Stretch]:
    tables = recording.for_users(recording.tracks.lazy()).collect().partition_by("clip", as_dict=True)
    for clip in recording.clips:
        frames, times_s = clip.frame_numbers(), clip.frame_times_s
        first, last = (int(frames[0]), float(times_s[0])), (int(frames[-1]), float(times_s[-1]))
        parts: list[pl.DataFrame] = list(tables.get((clip.name,), pl.DataFrame()).iter_slices(_STRETCH_ROWS))
        for part in parts[:-1]:
            end = part["frame"][-1], part["t"][-1]
            yield Stretch(clip, first, end, [part])
            first = end
        yield Stretch(clip, first, last, parts[-1:])
