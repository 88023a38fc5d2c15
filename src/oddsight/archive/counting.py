"""Counts from stored tracks. Each hour is counted once, and again if its zones or lines change."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa

from oddsight.analysers.rules.regions import unusable
from oddsight.archive.hours import AFTER_S, tracks_around
from oddsight.archive.source import Source
from oddsight.core.site import Camera
from oddsight.core.time_axis import Span
from oddsight.core.tracks import numbered, rescaled
from oddsight.insight import counts
from oddsight.store.schema import counts as stored_counts
from oddsight.store.tracks import watched_spans_s
from oddsight.workflows.passages import Passages, counted_zones


def hourly_counts(source: Source, span_s: Span, within_s: float) -> tuple[pl.DataFrame, float]:
    """`HOURLY` rows with a `camera`, and the share of the hours that could be counted in that many seconds."""
    until_s, rows, waiting, total = time.monotonic() + within_s, [], 0, 0
    for camera in source.cameras():
        watched = watched_spans_s(source.database, camera, span_s[0] - counts.HOUR_S, span_s[1] + counts.HOUR_S)
        rules = source.facts(camera).rules
        digest = hashlib.sha256(repr((rules.zones, rules.lines)).encode()).hexdigest()[:16]
        known = _stored(source, camera, span_s)
        for hour_s, watched_s in counts.hours_of(watched, source.zone).items():
            before = known.get(hour_s)
            # Where retention has taken part of an hour's tracks, its earlier count is the better one.
            is_due = (
                not before
                or watched_s > before.watched_s + 1
                or (before.rules != digest and watched_s > before.watched_s - 1)
            )
            if not (span_s[0] <= hour_s < span_s[1] and is_due):
                continue
            if time.monotonic() > until_s:
                waiting += 1
                continue
            table = _counted(source, camera, rules, hour_s, watched_s, watched)
            known[hour_s] = _Hour(digest, watched_s, table.drop("hour_s", "watched_s").rows())
            if not 0 <= time.time() - hour_s < counts.HOUR_S + AFTER_S:  # Or else its stays may go on.
                _store(source, camera, hour_s, known[hour_s])
        total += len(known)
        rows += [(camera, hour_s, one.watched_s, *row) for hour_s, one in known.items() for row in one.rows]
    first = {"camera": pl.String(), "hour_s": pl.Int64(), "watched_s": pl.Float64()}
    return pl.DataFrame(rows, first | counts.HOURLY, orient="row"), total / (total + waiting) if waiting else 1.0


class _Hour(NamedTuple):
    rules: str
    watched_s: float
    rows: Sequence[Sequence[object]]


def _stored(source: Source, camera: str, span_s: Span) -> dict[int, _Hour]:
    hour_s = stored_counts.c.hour_s
    query = sa.select(stored_counts).filter_by(camera=camera).where(hour_s >= int(span_s[0]), hour_s < int(span_s[1]))
    with source.database.reading() as connection:
        return {row.hour_s: _Hour(row.rules, row.watched_s, row.rows) for row in connection.execute(query)}


def _store(source: Source, camera: str, hour_s: int, hour: _Hour) -> None:
    with source.database.writing() as connection:
        connection.execute(stored_counts.delete().filter_by(camera=camera, hour_s=hour_s))
        connection.execute(stored_counts.insert().values(camera=camera, hour_s=hour_s, **hour._asdict()))


def _counted(
    source: Source, camera: str, rules: Camera, hour_s: int, watched_s: float, watched: list[Span]
) -> pl.DataFrame:
    passages = [pl.DataFrame(schema=counts.PASSAGES)]
    for rows, size in tracks_around(source.database, camera, hour_s, watched):
        rows = numbered(rescaled(rows, size, rules.size).with_columns(pl.col("t") - hour_s))
        passages.append(Passages.of(rows, Camera() if unusable(rules, rows) else rules).timed(rows, hour_s))
    return counts.hourly(pl.concat(passages), {hour_s: watched_s}, rules.lines, counted_zones(rules))
