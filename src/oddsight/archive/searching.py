"""Queries of a source's sightings. The index in memory follows the store."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import batched

import numpy as np
import sqlalchemy as sa

from oddsight.archive.source import Source
from oddsight.core.errors import InputError
from oddsight.formats.pictures import decoded
from oddsight.networks.recognisers import Encoders
from oddsight.retrieval.colours import COLOURS
from oddsight.retrieval.descriptors import Describer
from oddsight.retrieval.index import Conditions, Index
from oddsight.retrieval.metric import Metric
from oddsight.retrieval.scoring import likeness_scores, word_scores, words_of
from oddsight.retrieval.travel import TravelTimes
from oddsight.store.rows import Json
from oddsight.store.schema import descriptors, sightings
from oddsight.store.sightings import crops_of, put_descriptor, undescribed

_BATCH, _METRIC_SAMPLE, _PAIRS = 20_000, 10_000, 500
_LISTED = [column for column in sightings.c if column.name not in ("path", "bytes")]


@dataclass(frozen=True)
class Query:
    """With no words and no likeness, it lists by time."""

    conditions: Conditions = field(default_factory=Conditions)
    text: str = ""
    picture: np.ndarray | None = None
    like: int | None = None
    """The id of a sighting."""

    @property
    def is_ranked(self) -> bool:
        return bool(self.text) or self.picture is not None or self.like is not None


class Searcher:
    def __init__(self, source: Source, encoders: Encoders) -> None:
        self._source, self._encoders = source, encoders
        self._lock = threading.Lock()
        self._describers = lru_cache(1)(lambda reid_model: Describer(encoders, reid_model))
        self._described_until: dict[str, int] = {}
        """By recipe, the id up to which no sighting lacks a descriptor."""
        self._recipe = ""
        self._forget()

    @property
    def describer(self) -> Describer:
        return self._describers(self._source.search_settings.reid_model)

    def describe_new(self, after_each: Callable[[int, float], None]) -> None:
        """`after_each` gets the sighting's id, and the share that is done. It may raise an error to stop the work."""
        database, describer = self._source.database, self.describer
        waiting = undescribed(database, describer.recipe, self._described_until.get(describer.recipe, 0))
        for done, (key, camera) in enumerate(waiting, start=1):
            if self._source.keeps_crops(camera) and (jpegs := crops_of(database, key)):
                put_descriptor(database, key, describer.recipe, describer.describe(list(map(decoded, jpegs))).tobytes())
            self._described_until[describer.recipe] = key
            after_each(key, done / len(waiting))

    def search(self, query: Query, limit: int, offset: int = 0, only: int | None = None) -> tuple[list[Json], int]:
        """The best first, and how many there are in all. With `only`, just that sighting is tried."""
        words = words_of(query.text, self._encoders) if query.text else None
        example = None if query.picture is None else self.describer.describe([query.picture])
        with self._lock:
            index = self._refreshed()
            rows = np.flatnonzero(self._passing(query) & (True if only is None else index["id"] == only))
            scores = np.zeros(len(rows), np.float32) if query.is_ranked else index["start_s"][rows]
            if words:
                scores += word_scores(index, rows, words)
            if example is not None and self._metric:
                scores += likeness_scores(index, rows, self._metric.projected(example, np.array([-1]))[0])
            if query.like is not None:
                row = self._row_of(query.like)
                scores += likeness_scores(index, rows, index["identity"][row], self._travel.log_odds(row, rows))
                scores[(rows == row) | ~index.may_be_of_same_class(row, rows)] = -np.inf
            best = _best(scores, offset + limit)[offset:]
            rows, ids = rows[best], index["id"][rows[best]].tolist()
            colours = [COLOURS[index["colour"][row]] if index["is_described"][row] else None for row in rows]
        stored, shown = self.sightings(ids), [round(float(one), 4) if query.is_ranked else None for one in scores[best]]
        found = [
            stored[key] | {"score": score, "colour": colour}
            for key, score, colour in zip(ids, shown, colours, strict=True)
            if key in stored
        ]
        return found, int(np.isfinite(scores).sum())

    def sightings(self, ids: Sequence[int]) -> dict[int, Json]:
        with self._source.database.reading() as connection:
            parts = (sa.select(*_LISTED).where(sightings.c.id.in_(some)) for some in batched(ids, 900, strict=False))
            return {row.id: row._asdict() for part in parts for row in connection.execute(part)}

    def _passing(self, query: Query) -> np.ndarray:
        index = self._index
        passes = index.passing(query.conditions) & (index["id"] >= self._oldest_id)
        if query.is_ranked or query.conditions.colour:
            private = [code for name, code in index.codes.items() if not self._source.keeps_crops(name)]
            passes &= index["is_described"] & ~np.isin(index["camera"], private)
        return passes

    def _row_of(self, sighting: int) -> int:
        row = int(self._index.rows_of([sighting])[0])
        if row < 0 or not self._index["is_described"][row]:
            raise InputError("that track is gone, or has no picture to compare")
        return row

    def _forget(self) -> None:
        self._index, self._last_descriptor = Index(), 0
        self._metric: Metric | None = None
        self._oldest_id = self._learned_from = self._learned_at = 0
        self._travel = TravelTimes(self._index)

    def _refreshed(self) -> Index:
        recipe = self.describer.recipe
        with self._source.database.reading() as connection:
            oldest_id = connection.scalar(sa.select(sa.func.min(sightings.c.id))) or 2**62
            last_id = connection.scalar(sa.select(sa.func.max(sightings.c.id))) or 0
            if recipe != self._recipe or np.searchsorted(self._index["id"], oldest_id) > len(self._index) / 2:
                self._forget()
            self._recipe, self._oldest_id, index = recipe, oldest_id, self._index
            known_id = int(index["id"][-1]) if len(index) else oldest_id - 1
            index.reserve(len(index) + max(last_id - known_id, 0))
            columns = sightings.c["id", "camera", "label", "direction", "start_s", "end_s", "path"]
            new = sa.select(*columns).where(sightings.c.id > known_id).order_by(sightings.c.id)
            for rows in connection.execute(new, execution_options={"yield_per": _BATCH}).partitions():
                index.add(rows)
            self._load_descriptors(connection)
        return index

    def _load_descriptors(self, connection: sa.Connection) -> None:
        own = sa.select(*descriptors.c["id", "sighting", "vector"]).filter_by(recipe=self._recipe)
        index, layout = self._index, self.describer.layout
        newest = connection.scalar(sa.select(sa.func.max(descriptors.c.id))) or 0
        if newest == self._last_descriptor:
            return
        # The metric is learned again whenever there is a half more to learn from.
        is_due = self._learned_from < _METRIC_SAMPLE and newest - self._learned_at > self._learned_from / 2
        if is_due and (sample := connection.execute(own.order_by(descriptors.c.id.desc()).limit(_METRIC_SAMPLE)).all()):
            _, ids, vectors = zip(*sample, strict=True)
            rows = index.rows_of(ids)
            cameras = np.where(rows >= 0, index["camera"][rows], -1)
            records, has_reid = np.frombuffer(b"".join(vectors), layout), bool(self.describer.reid)
            self._metric = Metric(records, cameras, self._differences(() if has_reid else ids[:_PAIRS]), has_reid)
            self._learned_from, self._learned_at, self._last_descriptor = len(sample), newest, 0
        if not self._metric:
            return
        # One whose sighting came after those were read is left for the next time.
        known = descriptors.c.sighting <= (int(index["id"][-1]) if len(index) else 0)
        new = own.where(descriptors.c.id > self._last_descriptor, known).order_by(descriptors.c.id)
        for batch in connection.execute(new, execution_options={"yield_per": _BATCH}).partitions():
            keys, ids, vectors = zip(*batch, strict=True)
            index.describe(ids, np.frombuffer(b"".join(vectors), layout), self._metric)
            self._last_descriptor = keys[-1]
        self._travel = TravelTimes(index)

    def _differences(self, ids: Sequence[int]) -> np.ndarray:
        pairs = (crops_of(self._source.database, key)[:2] for key in ids)
        appearances = [[self.describer.appearance(decoded(jpeg)) for jpeg in pair] for pair in pairs if len(pair) == 2]
        return np.array([one - other for one, other in appearances])


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    chosen = np.argpartition(-scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    chosen = chosen[np.lexsort((chosen, -scores[chosen]))]
    return chosen[np.isfinite(scores[chosen])]
