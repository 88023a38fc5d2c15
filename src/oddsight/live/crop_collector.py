"""Keeps the best crops of a live camera's tracks, and hands each over as a sighting once it has left."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from oddsight.core.frame import Frame
from oddsight.core.tracks import BOX, Clip, Tracks, is_confirmed
from oddsight.formats.pictures import encoded
from oddsight.retrieval.settings import SEARCH
from oddsight.retrieval.sightings import BestCrops, Sighting, crop_of, crop_qualities

_STEP_S = 0.15
_COLUMNS = {"track": pl.Int64, "t": pl.Float64, "label": pl.String} | dict.fromkeys(BOX, pl.Float64)


@dataclass
class _Followed:
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    crops: BestCrops[np.ndarray] = field(default_factory=BestCrops)
    is_confirmed: bool = False


class CropCollector:
    def __init__(self) -> None:
        self._followed = defaultdict[int, _Followed](_Followed)

    def follow(self, tracks: Tracks) -> None:
        for row, is_sure in zip(tracks.select(_COLUMNS.keys()).rows(), is_confirmed(tracks), strict=True):
            one = self._followed[row[0]]
            one.is_confirmed |= bool(is_sure)
            if not one.rows or row[1] - one.rows[-1][1] >= _STEP_S:
                one.rows.append(row)

    def crop(self, frame: Frame, rows: Tracks) -> None:
        """`rows` are of that frame."""
        bgr = None
        for (track, *box), quality in zip(
            rows.select("track", *BOX).rows(), crop_qualities(rows, frame.size), strict=True
        ):
            if (crops := self._followed[track].crops).wants(frame.t, quality):
                bgr = frame.bgr() if bgr is None else bgr
                crops.add(frame.t, quality, crop_of(bgr, box, frame.pixel_aspect))

    def take(self, clip: Clip, now_s: float, keeps_crops: bool) -> list[Sighting]:
        """Those that have ended by `now_s`."""
        assert clip.start and clip.size
        found, origin_s = [], clip.start.timestamp()
        for track, one in list(self._followed.items()):
            if now_s - one.rows[-1][1] > SEARCH.ended_after_s or now_s - one.rows[0][1] > SEARCH.longest_s:
                del self._followed[track]
                if not one.is_confirmed:  # It may be a statue.
                    continue
                rows = pl.DataFrame(one.rows, _COLUMNS, orient="row")
                if sighting := Sighting.of(
                    clip.camera, clip.name, origin_s, rows.with_columns(pl.col("t") + origin_s), clip.size
                ):
                    found.append(
                        replace(sighting, crops=list(map(encoded, one.crops.best_first())) if keeps_crops else ())
                    )
        return found
