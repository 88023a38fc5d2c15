"""The recorded footage that is kept. Each file has a row, with its path within the folder of recordings."""

import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from oddsight.store.database import Database
from oddsight.store.schema import segments

_BATCH = 500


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
        self._bytes = total

    def trim(self, most_bytes: float, oldest_s: float) -> None:
        """Delete what was written before `oldest_s`, and then the oldest until the rest fits."""
        oldest = sa.select(*segments.c["path", "bytes", "written_s"]).where(self._own).order_by(segments.c.written_s)
        while True:
            with self._database.reading() as connection:
                rows = connection.execute(oldest.limit(_BATCH)).all()
            gone, total = [], self.bytes
            for name, size_bytes, written_s in rows:
                if total <= most_bytes and written_s >= oldest_s:
                    break
                (self._folder / name).unlink(missing_ok=True)
                with suppress(OSError):  # It holds more of that day.
                    (self._folder / name).parent.rmdir()
                gone.append(name)
                total -= size_bytes
            if gone:
                with self._database.writing() as connection:
                    connection.execute(segments.delete().where(self._own, segments.c.path.in_(gone)))
                self._bytes = total
            if len(gone) < _BATCH:
                return
