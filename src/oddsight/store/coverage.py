"""For each camera, the seconds that have footage and those that have activity. Timelines are drawn from this."""

import time
from collections.abc import Iterable
from typing import Literal

import sqlalchemy as sa

from oddsight.core.time_axis import Span
from oddsight.store.schema import coverage
from oddsight.store.second_masks import HOUR_S, Masks, masks_of, packed, unpacked

Layer = Literal["footage", "activity"]


def mark(
    connection: sa.Connection, node: str, camera: str, layer: Layer, spans: Iterable[Span], is_there: bool = True
) -> None:
    for hour, mask in masks_of(spans).items():
        key = {"camera": camera, "layer": layer, "hour": hour, "node": node}
        before = unpacked(connection.scalar(sa.select(coverage.c.seconds).filter_by(**key)) or b"")
        connection.execute(coverage.delete().filter_by(**key))
        if after := before | mask if is_there else before & ~mask:
            connection.execute(coverage.insert().values(**key, seconds=packed(after), written_s=time.time()))


def covered(connection: sa.Connection, camera: str, layer: Layer, span_s: Span | None = None) -> Masks:
    query = sa.select(*coverage.c["hour", "seconds"]).filter_by(camera=camera, layer=layer)
    if span_s:
        query = query.where(coverage.c.hour.between(int(span_s[0] // HOUR_S), int(span_s[1] // HOUR_S)))
    masks: Masks = {}
    for hour, seconds in connection.execute(query).all():
        masks[hour] = masks.get(hour, 0) | unpacked(seconds)
    return masks
