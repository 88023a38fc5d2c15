"""Who passed a camera's lines, and who stayed in its zones."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from oddsight.analysers.rules.crossings import Crossings
from oddsight.analysers.rules.visits import Visits
from oddsight.core.frame import PERSON
from oddsight.core.site import Camera
from oddsight.core.tracks import Tracks, chunks, usual_step_s
from oddsight.insight.counts import PASSAGES, WHOLE_VIEW

_STAYS = pl.Schema({"row": pl.Int64(), "visit": pl.Int64(), "start": pl.Float64(), "zone": pl.String()})
_CROSSINGS = pl.Schema({"row": pl.Int64(), "direction": pl.String(), "line": pl.String()})


def counted_zones(camera: Camera) -> list[str]:
    return [name for name, zone in camera.zones.items() if zone.kind not in ("ignore", "protected", "walkable")]


def is_counted(tracks: Tracks) -> pl.Series | bool:
    """Where there are people, only they count: a bag would count its owner twice."""
    has_people = "label" in tracks.columns and (tracks["label"] == PERSON).any()
    return tracks["label"].fill_null(PERSON) == PERSON if has_people else True


@dataclass(frozen=True)
class Passages:
    """Each has the `row` of the tracks that it is of."""

    stays: pl.DataFrame
    crossings: pl.DataFrame

    @classmethod
    def of(cls, tracks: Tracks, camera: Camera) -> Self:
        visits = {name: Visits(camera.zones[name]) for name in counted_zones(camera)}
        lines = {name: Crossings(line) for name, line in camera.lines.items()}
        stays, crossings, first = [pl.DataFrame(schema=_STAYS)], [pl.DataFrame(schema=_CROSSINGS)], 0
        for chunk in chunks(tracks) if visits or lines else ():
            row = pl.col("row").cast(pl.Int64) + first
            stays += [one.update(chunk).with_columns(row, zone=pl.lit(name)) for name, one in visits.items()]
            crossings += [one.update(chunk).with_columns(row, line=pl.lit(name)) for name, one in lines.items()]
            first += len(chunk)
        return cls(pl.concat(stays), pl.concat(crossings))

    def timed(self, tracks: Tracks, origin_s: float) -> pl.DataFrame:
        """As `PASSAGES`. `origin_s` is where their `t` of 0 lies on the time axis."""
        t, step_s = tracks["t"] + origin_s, usual_step_s(tracks)
        crossed = self.crossings.select(name="line", time_s=t[self.crossings["row"]], way="direction")
        stays = self.stays.with_columns(t=t[self.stays["row"]], start=pl.col("start") + origin_s)
        stayed = stays.group_by("visit", name="zone").agg(time_s=pl.col("start").min(), end_s=pl.col("t").max())
        present = tracks.select("track", t=t).filter(is_counted(tracks)).group_by("track")
        seen = present.agg(time_s=pl.col("t").min(), end_s=pl.col("t").max()).with_columns(name=pl.lit(WHOLE_VIEW))
        dwelt = [
            one.select("name", "time_s", dwell_s=pl.col("end_s") - pl.col("time_s") + step_s) for one in (stayed, seen)
        ]
        return pl.concat([pl.DataFrame(schema=PASSAGES), crossed, *dwelt], how="diagonal_relaxed")
