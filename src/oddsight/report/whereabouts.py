"""Where an event's subject was and which way it went, in words."""

import numpy as np
import polars as pl

from oddsight.core.tracks import Tracks, body_heights, feet, has_metres, has_pixels, is_drawn_on_plan

_COMPASS = ("east", "north-east", "north", "north-west", "west", "south-west", "south", "south-east")
_ON_PICTURE = ("right", "up and right", "up", "up and left", "left", "down and left", "down", "down and right")
_AROUND_S, _LEAST_MOVE_HEIGHTS = 2.0, 0.3


def whereabouts(rows: Tracks, t: float) -> str:
    """`rows` are of one track. On a plan y is upward, as it is drawn."""
    if rows.is_empty():
        return ""
    nearest = int(np.abs(rows["t"].to_numpy() - t).argmin())
    is_near = (pl.col("t") - t).abs() <= _AROUND_S
    around = rows.filter(is_near | pl.int_range(pl.len()).is_between(nearest - 1, nearest + 1))
    row, in_metres = rows.row(nearest, named=True), is_drawn_on_plan(rows)
    if row.get("lat") is not None:
        place = f"at {row['lat']:.5f}, {row['lon']:.5f}"
    elif has_metres(rows) and row["x"] is not None:
        place = f"at ({row['x']:.1f}, {row['y']:.1f}) m"
    else:
        place = "at pixel ({:.0f}, {:.0f})".format(*feet(rows[nearest])[0]) if has_pixels(rows) else ""
    across, up = np.diff(feet(around, in_metres)[[0, -1]], axis=0)[0] * (1, 1 if in_metres else -1)
    if not np.hypot(across, up) > _LEAST_MOVE_HEIGHTS * body_heights(around, in_metres)[0]:
        return f"{place}, hardly moving".removeprefix(", ")
    names = _COMPASS if in_metres and "lat" in row else _ON_PICTURE
    return f"{place}, heading {names[round(np.arctan2(up, across) / (np.pi / 4)) % 8]}".removeprefix(", ")
