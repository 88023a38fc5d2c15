"""Keeps the best crops of a live camera's tracks, and hands each over as a sighting once it has left."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from oddsight.core.frame import Frame
from oddsight.core.tracks import BOX, Clip, Tracks, confirmed
from oddsight.formats.pictures import encoded
from oddsight.retrieval.settings import SEARCH
from oddsight.retrieval.sightings import BestCrops, Sighting, crop_of, crop_qualities

_COLUMNS = {"track": pl.Int64, "t": pl.Float64, "label": pl.String} | dict.fromkeys(BOX, pl.Float64)


@dataclass
class _Followed:
    rows: list[tuple[object, ...]] = field(default_factory=list)
    crops: BestCrops[np.ndarray] = field(default_factory=BestCrops)
    first_s: float = 0.0
    last_s: float = 0.0


class CropCollector:
    def __init__(self) -> None:
        self._followed: dict[int, _Followed] = {}

    def add(self, frame: Frame, rows: Tracks, keeps_crops: bool) -> None:
        """`rows` are of that frame."""
        if not len(rows := confirmed(rows)):
            return
        bgr = None
        for row, quality in zip(rows.select(_COLUMNS.keys()).rows(), crop_qualities(rows, frame.size), strict=True):
            one = self._followed.setdefault(row[0], _Followed(first_s=frame.t))
            one.rows.append(row)
            one.last_s = frame.t
            if keeps_crops and one.crops.wants(frame.t, quality):
                bgr = frame.bgr() if bgr is None else bgr
                one.crops.add(frame.t, quality, crop_of(bgr, row[3:], frame.pixel_aspect))

    def take(self, clip: Clip, now_s: float, keeps_crops: bool) -> list[Sighting]:
        """Those that have ended by `now_s`."""
        assert clip.start and clip.size
        found, origin_s = [], clip.start.timestamp()
        for track, one in list(self._followed.items()):
            if now_s - one.last_s > SEARCH.ended_after_s or now_s - one.first_s > SEARCH.longest_s:
                del self._followed[track]
                rows = pl.DataFrame(one.rows, _COLUMNS, orient="row")
                if sighting := Sighting.of(
                    clip.camera, clip.name, origin_s, rows.with_columns(pl.col("t") + origin_s), clip.size
                ):
                    found.append(
                        replace(sighting, crops=list(map(encoded, one.crops.best_first())) if keeps_crops else ())
                    )
        return found
