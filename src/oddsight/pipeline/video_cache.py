"""What was found in a video, kept on disk so that it is found once."""

import base64
import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.core.frame import Size
from oddsight.formats.atomic import cache_folder, staged_file

_PERCEPTION = ("perception/*.py", "networks/*.py", "formats/video.py", "pipeline/tracking.py")
_RECOGNITION = ("recognition/**/*.py", "recognition/fight/*", "pipeline/perceiving.py")


@dataclass(frozen=True)
class TrackedVideo:
    sightings: pl.DataFrame
    frame_times_s: np.ndarray
    size: Size
    view: np.ndarray
    created: datetime | None
    damage: str | None
    signs: pl.DataFrame | None = None


@cache
def source_digest(*patterns: str) -> str:
    """Part of a cache's key, so that no release reads what another one made."""
    files = (file for pattern in patterns for file in sorted(Path(__file__).parents[1].glob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def file_key(path: Path, recipe: str) -> str:
    status = path.stat()
    digest = hashlib.sha256(os.fsencode(f"{status.st_size} {status.st_mtime_ns} {recipe}"))
    with path.open("rb") as file:
        for share in (0, 0.5, 1):
            file.seek(int(share * max(status.st_size - 65_536, 0)))
            digest.update(file.read(65_536))
    return digest.hexdigest()[:32]


class Entry:
    """The signs lie apart from the tracks, so that a scan also serves a later `track` or `learn`."""

    def __init__(self, path: Path, tracking: str, recognition: str | None) -> None:
        recipe = f"{tracking} {source_digest(*_PERCEPTION)}"
        self._tracks, self._signs = cache_folder("tracks") / f"{file_key(path, recipe)}.parquet", None
        if recognition:
            recipe += f" {recognition} {source_digest(*_RECOGNITION)}"
            self._signs = self._tracks.with_name(f"{file_key(path, recipe)}.signs")

    @property
    def exists(self) -> bool:
        return all(path.is_file() for path in (self._tracks, self._signs) if path)

    def load(self) -> TrackedVideo | None:
        """None if it is missing or damaged."""
        with suppress(OSError, pl.exceptions.PolarsError, KeyError, ValueError):
            metadata = pl.read_parquet_metadata(self._tracks)
            facts = json.loads(metadata["facts"])
            return TrackedVideo(
                pl.read_parquet(self._tracks, glob=False),
                np.frombuffer(base64.b64decode(metadata["frame_times_s"])),
                (facts["size"][0], facts["size"][1]),
                np.frombuffer(base64.b64decode(metadata["view"]), np.int8),
                facts["created"] and datetime.fromisoformat(facts["created"]),
                facts["damage"],
                pl.read_parquet(self._signs, glob=False) if self._signs else None,
            )
        return None

    def save(self, result: TrackedVideo) -> None:
        facts = {"size": result.size, "created": result.created and result.created.isoformat(), "damage": result.damage}
        metadata = {
            name: base64.b64encode(getattr(result, name).tobytes()).decode() for name in ("frame_times_s", "view")
        }
        with staged_file(self._tracks) as staging:
            result.sightings.write_parquet(staging, metadata=metadata | {"facts": json.dumps(facts)})
        if self._signs and result.signs is not None:
            with staged_file(self._signs) as staging:
                result.signs.write_parquet(staging)
