"""The recorded footage that is kept. Each file has a row, with its path within the folder of recordings."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from oddsight.store.coverage import mark
from oddsight.store.database import Database
from oddsight.store.schema import segments

_BATCH = 500
_LONGEST_SEGMENT_S = 3600


class KeptSegments:
    def __init__(self, database: Database, node: str, folder: Path) -> None:
        self._database, self._node, self._folder = database, node, folder
        self._own = segments.c.node == node
        self._bytes: int | None = None
        """Their total, which would be slow to add up every few seconds."""

    @property
    def bytes(self) -> int:
        if self._bytes is None:
            with self._database.reading() as connection:
                self._bytes = int(connection.scalar(sa.select(sa.func.sum(segments.c.bytes)).where(self._own)) or 0)
        return self._bytes

    def add(self, camera: str, path: Path, start_s: float, end_s: float, size_bytes: int) -> None:
        """Before the file is moved there, so that none is ever left without a row."""
        name, total = path.relative_to(self._folder).as_posix(), self.bytes + size_bytes
        row = {"camera": camera, "start_s": start_s, "end_s": end_s, "bytes": size_bytes, "written_s": time.time()}
        same = self._own & (segments.c.path == name)
        with self._database.writing() as connection:
            total -= connection.scalar(sa.select(segments.c.bytes).where(same)) or 0
            connection.execute(segments.delete().where(same))
            connection.execute(segments.insert().values(row | {"node": self._node, "path": name}))
            mark(connection, self._node, camera, "footage", [(start_s, end_s)])
        self._bytes = total

    def trim(self, most_bytes: float, oldest_s: float) -> None:
        """Delete what was written before `oldest_s`, and then the oldest until the rest fits."""
        oldest = sa.select(segments).where(self._own).order_by(segments.c.written_s).limit(_BATCH)
        while True:
            with self._database.reading() as connection:
                rows = connection.execute(oldest).all()
            gone, total = [], self.bytes
            for row in rows:
                if total <= most_bytes and row.written_s >= oldest_s:
                    break
                (self._folder / row.path).unlink(missing_ok=True)
                with suppress(OSError):  # It holds more of that day.
                    (self._folder / row.path).parent.rmdir()
                gone.append(row)
                total -= row.bytes
            if gone:
                self._forget(gone)
                self._bytes = total
            if len(gone) < _BATCH:
                return

    def _forget(self, rows: list[sa.Row]) -> None:
        with self._database.writing() as connection:
            connection.execute(segments.delete().where(self._own, segments.c.path.in_([row.path for row in rows])))
            for camera in {row.camera for row in rows}:
                spans_s = [(row.start_s, row.end_s) for row in rows if row.camera == camera]
                mark(connection, self._node, camera, "footage", spans_s, is_there=False)


def segments_between(database: Database, camera: str, since_s: float, until_s: float) -> Sequence[sa.Row]:
    """Of any machine."""
    query = sa.select(segments).where(
        segments.c.camera == camera,
        segments.c.start_s.between(since_s - _LONGEST_SEGMENT_S, until_s),
        segments.c.end_s >= since_s,
    )
    with database.reading() as connection:
        return connection.execute(query).all()
