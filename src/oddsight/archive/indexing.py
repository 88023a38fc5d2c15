"""A scan's sightings, which are made from its tracks and its footage on the first search."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from oddsight.archive.footage import Footage
from oddsight.archive.hours import tracks_around
from oddsight.archive.source import Source
from oddsight.core.frame import Frame, Size
from oddsight.core.time_axis import Span, merged
from oddsight.core.tracks import BOX, Tracks, trip_starts
from oddsight.formats.pictures import encoded
from oddsight.insight.counts import HOUR_S, hours_of
from oddsight.retrieval.settings import SEARCH
from oddsight.retrieval.sightings import BestCrops, Sighting, crop_of, crop_qualities
from oddsight.store.schema import switches
from oddsight.store.sightings import add_sightings
from oddsight.store.tracks import watched_spans_s

Progress = Callable[[float], None]
"""Gets the share that is done. It may raise an error to stop the work."""
_SEEK_OVER_S = 3.0
_Shot = tuple[float, Sequence[float]]
"""A time and a box."""


def gather_sightings(source: Source, progress: Progress) -> None:
    """Of a scan, an hour at a time. Work that is stopped goes on from the hour that it had reached."""
    hours = []
    for camera in source.cameras():
        watched = watched_spans_s(source.database, camera, -np.inf, np.inf)
        hours += [(camera, hour_s, watched) for hour_s in hours_of(watched, source.zone)]
    with source.database.reading() as connection:
        done = set(connection.scalars(sa.select(switches.c.name)))

    def report(index: int, share: float) -> None:
        progress((index + share) / len(hours))

    for index, (camera, hour_s, watched) in enumerate(hours):
        if (name := f"sightings {hour_s} {camera}") not in done:
            found = _of_hour(source, camera, hour_s, watched, partial(report, index))
            # Another process may have done the same hour meanwhile.
            with suppress(sa.exc.IntegrityError), source.database.writing() as connection:
                connection.execute(switches.insert().values(name=name, value=len(found)))
                add_sightings(connection, source.node, found)


def _of_hour(source: Source, camera: str, hour_s: int, watched: list[Span], progress: Progress) -> list[Sighting]:
    footage, found = Footage(source, camera), []
    for rows, stored_size in tracks_around(source.database, camera, hour_s, watched):
        rows, size = footage.with_boxes(rows, stored_size)
        assert size, "a scan notes a size for every camera"
        rows = rows.sort("track", "t")
        rows = rows.with_columns(trip=trip_starts(rows).cum_sum())
        sightings = {
            trip: one
            for (trip,), own in rows.partition_by("trip", as_dict=True).items()
            if hour_s <= own["t"][0] < hour_s + HOUR_S
            and (one := Sighting.of(camera, own["clip"][0], own["origin_s"][0], own, size))
        }
        has_video = any(file.paths for file in source.files(camera, hour_s, hour_s + HOUR_S))
        shots = _best_shots(rows, size) if has_video and source.keeps_crops(camera) else {}
        crops = _cropped(footage, {trip: shots[trip] for trip in sightings if trip in shots}, size, progress)
        found += [replace(one, crops=crops.get(trip, ())) for trip, one in sightings.items()]
        progress(1)
    return sorted(found, key=lambda one: one.start_s)


def _best_shots(rows: Tracks, size: Size) -> dict[object, list[_Shot]]:
    step = pl.col("t") // SEARCH.candidate_every_s
    # A track that is shorter than a step has a candidate too.
    times_s = rows.filter((pl.col("t") == pl.col("t").min().over(step)) | pl.col("trip").is_first_distinct())["t"]
    best = defaultdict[object, BestCrops[_Shot]](BestCrops)
    for (t,), frame in rows.filter(pl.col("t").is_in(times_s.implode())).sort("t").group_by("t", maintain_order=True):
        assert isinstance(t, float)
        for (trip, *box), quality in zip(frame.select("trip", *BOX).rows(), crop_qualities(frame, size), strict=True):
            if best[trip].wants(t, quality):
                best[trip].add(t, quality, (t, box))
    return {trip: one.best_first() for trip, one in best.items()}


def _cropped(
    footage: Footage, shots: dict[object, list[_Shot]], size: Size, progress: Progress
) -> dict[object, list[bytes]]:
    by_time = defaultdict(list)
    for trip, own in shots.items():
        for rank, (t, box) in enumerate(own):
            by_time[t].append((trip, rank, box))
    crops = defaultdict[object, dict[int, bytes]](dict)
    for done, (t, frame) in enumerate(_frames_at(footage, sorted(by_time))):
        bgr, scale = frame.bgr(), np.tile(np.divide(frame.size, size), 2)
        for trip, rank, box in by_time[t]:
            crops[trip][rank] = encoded(crop_of(bgr, (scale * box).tolist(), frame.pixel_aspect))
        progress(done / len(by_time))
    return {trip: [jpeg for _, jpeg in sorted(own.items())] for trip, own in crops.items()}


def _frames_at(footage: Footage, times_s: list[float]) -> Iterator[tuple[float, Frame]]:
    """Decodes on where the next is near, and seeks where it is not."""
    for start_s, end_s in merged(((t, t) for t in times_s), _SEEK_OVER_S):
        wanted = deque(times_s[bisect_left(times_s, start_s) : bisect_right(times_s, end_s)])
        with closing(footage.frames_between(start_s, end_s + 1)) as frames:
            for frame in frames:
                while wanted and frame.t >= wanted[0] - 0.005:
                    yield wanted.popleft(), frame
                if not wanted:
                    break
