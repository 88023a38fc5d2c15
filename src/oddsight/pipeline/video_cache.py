"""What was found in a video, kept on disk so that it is found once."""

import hashlib
import json
import os
from dataclasses import asdict, astuple, dataclass, replace
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import polars as pl

from oddsight.core.frame import Size
from oddsight.core.observations import Observation, Place
from oddsight.core.views import ViewChange
from oddsight.formats.cache import CacheEntry
from oddsight.formats.video_files import VideoFile

_PACKAGE = Path(__file__).parents[1]
_EDGES = ("api", "cli", "evaluation", "live", "notify", "recording", "report", "store", "web")
"""The pipeline imports none of these, so they cannot change what it finds."""


@dataclass(frozen=True)
class TrackedVideo:
    track_states: pl.DataFrame
    frame_times_s: np.ndarray
    size: Size
    view: np.ndarray
    view_changes: list[ViewChange]
    damage: str | None
    observations: list[Observation]


@cache
def source_digest() -> str:
    """Part of a cache's key, so that no release reads what another one made."""
    files = (file for pattern in ("*.py", "*.safetensors") for file in sorted(_PACKAGE.rglob(pattern)))
    source = b"".join(file.read_bytes() for file in files if file.relative_to(_PACKAGE).parts[0] not in _EDGES)
    return f"{hashlib.sha256(source).hexdigest()} {av.__version__} {cv2.__version__}"


def file_key(path: Path) -> str:
    """Of a file, or of a folder of frames."""
    status = path.stat()
    if path.is_dir():
        files = sorted(
            (one.name, one.stat().st_size, one.stat().st_mtime_ns) for one in path.iterdir() if one.is_file()
        )
        return hashlib.sha256(os.fsencode(repr(files))).hexdigest()
    digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
    with path.open("rb") as file:
        for share in (0, 0.5, 1):
            file.seek(int(share * max(status.st_size - 65_536, 0)))
            digest.update(file.read(65_536))
    return digest.hexdigest()


class Entry:
    """The observations lie apart from the tracks, so that a scan also serves a later `track` or `learn`."""

    def __init__(self, video: VideoFile, tracking: str, analysis: str | None) -> None:
        """`tracking` and `analysis` are fingerprints. With no analysis there are no observations."""
        key = f"{file_key(video.path)} {video.assumed_fps} {tracking} {source_digest()}"
        self._tracks = CacheEntry("tracks", key)
        self._observations = CacheEntry("tracks", f"{key} {analysis}") if analysis else None

    @property
    def exists(self) -> bool:
        return all(entry.is_whole() for entry in (self._tracks, self._observations) if entry)

    def load(self) -> TrackedVideo | None:
        """None if it has been evicted meanwhile."""
        folder = self._tracks.folder
        try:
            facts = json.loads((folder / "facts.json").read_bytes())
            return TrackedVideo(
                pl.read_parquet(folder / "track_states.parquet", glob=False),
                np.load(folder / "frame_times_s.npy"),
                (facts["size"][0], facts["size"][1]),
                np.load(folder / "view.npy"),
                [
                    ViewChange(t, state, signature and np.array(signature, np.int8))
                    for t, state, signature in facts["view_changes"]
                ],
                facts["damage"],
                read_observations(self._observations.folder) if self._observations else [],
            )
        except FileNotFoundError:
            return None

    def save(self, result: TrackedVideo) -> None:
        with self._tracks.writing() as folder:
            result.track_states.write_parquet(folder / "track_states.parquet")
            np.save(folder / "frame_times_s.npy", result.frame_times_s)
            np.save(folder / "view.npy", result.view)
            changes = [astuple(change) for change in result.view_changes]
            facts = {"size": result.size, "damage": result.damage, "view_changes": changes}
            (folder / "facts.json").write_text(json.dumps(facts, default=np.ndarray.tolist))
        if self._observations:
            with self._observations.writing() as folder:
                write_observations(result.observations, folder)


def write_observations(observations: list[Observation], folder: Path) -> None:
    """A file can be read again, and the cache must hold no pictures."""
    records = [asdict(replace(one, before=None)) for one in observations]
    (folder / "observations.json").write_text(json.dumps(records, default=np.generic.item))


def read_observations(folder: Path) -> list[Observation]:
    observations = []
    for record in json.loads((folder / "observations.json").read_bytes()):
        place, region = record.pop("place"), record.pop("region")
        observations.append(Observation(**record, place=place and Place(*place), region=region and tuple(region)))
    return observations
