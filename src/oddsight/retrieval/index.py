"""All sightings in memory, as columns, so that a million are filtered and scored in a moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from oddsight.core.frame import FAMILY_OF_LABEL, LABELS
from oddsight.retrieval.colours import COLOURS, main_colours
from oddsight.retrieval.descriptors import SEMANTIC_LENGTH
from oddsight.retrieval.metric import PROJECTED_LENGTH, Metric
from oddsight.retrieval.sightings import DIRECTIONS, GRID, PATH_POINTS

_COLUMNS: dict[str, tuple[type, tuple[int, ...]]] = {
    "id": (np.int64, ()),
    "camera": (np.int32, ()),
    "label": (np.int32, ()),
    "direction": (np.int8, ()),
    "start_s": (np.float64, ()),
    "end_s": (np.float64, ()),
    "path": (np.uint16, (PATH_POINTS,)),
    "is_described": (np.bool_, ()),
    "colour": (np.int8, ()),
    "colours": (np.uint8, (2, len(COLOURS))),
    "semantic": (np.int8, (SEMANTIC_LENGTH,)),
    "identity": (np.int8, (PROJECTED_LENGTH,)),
}
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Conditions:
    camera: str | None = None
    label: str | None = None
    colour: str | None = None
    direction: str | None = None
    since_s: float | None = None
    until_s: float | None = None
    areas: Sequence[tuple[str, np.ndarray]] | None = None
    """Each is a camera and a polygon, in shares of its picture. The feet must have been in one of them."""


class Index:
    """Its rows are in the order of their ids."""

    def __init__(self) -> None:
        self._columns: dict[str, np.ndarray] = {
            name: np.zeros((0, *shape), kind) for name, (kind, shape) in _COLUMNS.items()
        }
        self._count = 0
        self.codes: dict[str, int] = {}
        """Of the names of cameras and classes."""

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> np.ndarray:
        return self._columns[name][: self._count]

    def reserve(self, count: int) -> None:
        """With room to spare, which costs no memory until it is written."""
        if count > len(self._columns["id"]):
            for name, (kind, shape) in _COLUMNS.items():
                larger: np.ndarray = np.zeros((count + count // 2, *shape), kind)
                larger[: self._count] = self[name]
                self._columns[name] = larger

    def add(self, rows: Sequence[Any]) -> None:
        """Each is an id, a camera, a label, a direction, a start, an end and a path."""
        ids, cameras, labels, directions, starts_s, ends_s, paths = zip(*rows, strict=True)
        self.reserve(self._count + len(rows))
        columns: dict[str, Any] = {
            "id": ids,
            "start_s": starts_s,
            "end_s": ends_s,
            "direction": list(map(DIRECTIONS.index, directions)),
        }
        columns["path"] = np.frombuffer(b"".join(paths), "<u2").reshape(-1, PATH_POINTS)
        for name, texts in (("camera", cameras), ("label", labels)):
            columns[name] = [self.codes.setdefault(value, len(self.codes)) for value in texts]
        for name, values in columns.items():
            self._columns[name][self._count : self._count + len(rows)] = values
        self._count += len(rows)

    def rows_of(self, ids: Sequence[int]) -> np.ndarray:
        """-1 for an id that it lacks."""
        if not self._count:
            return np.full(len(ids), -1)
        rows = np.minimum(np.searchsorted(self["id"], ids), self._count - 1)
        return np.where(self["id"][rows] == ids, rows, -1)

    def describe(self, ids: Sequence[int], descriptors: np.ndarray, metric: Metric) -> None:
        rows = self.rows_of(ids)
        rows, descriptors = rows[rows >= 0], descriptors[rows >= 0]
        for name in ("semantic", "colours"):
            self[name][rows] = descriptors[name]
        self["identity"][rows] = metric.projected(descriptors, self["camera"][rows])
        self["colour"][rows], self["is_described"][rows] = main_colours(descriptors["colours"]), True

    def may_be_of_same_class(self, row: int, others: np.ndarray) -> np.ndarray:
        """Detectors confuse classes within a family, and a track with no known class may be anything."""
        families = np.array([FAMILY_OF_LABEL[LABELS.index(name)] if name in LABELS else -1 for name in self.codes])
        own, theirs = families[self["label"][row]], families[self["label"][others]]
        return (theirs == own) | (theirs < 0) | (own < 0)

    def passing(self, wanted: Conditions) -> np.ndarray:
        """For each row."""
        passes = np.ones(self._count, bool)
        for name in ("camera", "label"):
            if value := getattr(wanted, name):
                passes &= self[name] == self.codes.get(value, -1)
        if wanted.colour:
            passes &= self["is_described"] & (self["colour"] == COLOURS.index(wanted.colour))
        if wanted.direction:
            passes &= self["direction"] == DIRECTIONS.index(wanted.direction)
        if wanted.since_s is not None:
            passes &= self["end_s"] >= wanted.since_s
        if wanted.until_s is not None:
            passes &= self["start_s"] < wanted.until_s
        return passes if wanted.areas is None else self._within(wanted.areas, passes)

    def _within(self, areas: Sequence[tuple[str, np.ndarray]], passes: np.ndarray) -> np.ndarray:
        within = np.zeros(self._count, bool)
        for camera, polygon in areas:
            corners = np.clip(np.floor(GRID * polygon), -4 * GRID, 4 * GRID).astype(np.int32)
            mask = cv2.fillPoly(np.zeros((GRID, GRID), np.uint8), [corners], 1).view(bool).ravel()
            own = np.flatnonzero(passes & (self["camera"] == self.codes.get(camera, -1)))
            for rows in np.array_split(own, len(own) // _ROWS_AT_ONCE + 1):
                within[rows] |= mask.take(self["path"][rows]).any(axis=1)
        return within
