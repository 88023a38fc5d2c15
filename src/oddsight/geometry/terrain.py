"""A semantic map of a scene: where one may walk, where the road is, and what is restricted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from oddsight.geometry.ground import homogeneous
from oddsight.geometry.settings import GEOMETRY

KINDS = ("walkable", "road", "restricted")


@dataclass(frozen=True)
class Layer:
    """A value for each place, such as 1 on a kind of ground and -1 off it. Beyond its edge it is 0, for unknown."""

    values: np.ndarray
    to_cells: np.ndarray
    """A homography to column and row."""

    @classmethod
    def around(cls, points: np.ndarray, cells: int) -> Self:
        """A blank one that holds the points, with a margin."""
        low, high = np.quantile(points, [GEOMETRY.terrain_outlier_share, 1 - GEOMETRY.terrain_outlier_share], axis=0)
        scale = cells / (GEOMETRY.terrain_extent_ratio * max(float((high - low).max()), 1e-6))
        shift = cells / 2 - scale * (low + high) / 2
        return cls(np.zeros((cells, cells), "f4"), np.array([[scale, 0, shift[0]], [0, scale, shift[1]], [0, 0, 1]]))

    @classmethod
    def of_cell_size(cls, points: np.ndarray, cell_size: float, most_cells: int) -> Self:
        """As `around`, with cells of about that size, or larger ones if a side would have over `most_cells`."""
        side = 1 / cls.around(points, 1).to_cells[0, 0]
        return cls.around(points, int(np.clip(side / cell_size, 1, most_cells)))

    @classmethod
    def of_polygons(cls, polygons: list[np.ndarray], off: float) -> Self:
        """1 inside the polygons, and `off` around them."""
        layer = cls.around(np.concatenate(polygons), GEOMETRY.drawn_terrain_cells)
        layer.values[:] = off
        for polygon in polygons:
            cv2.fillPoly(layer.values, [layer.cells(polygon).astype(np.int32)], 1.0)
        return layer

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], prefix: str) -> Self:
        return cls(arrays[f"{prefix}.values"], arrays[f"{prefix}.to_cells"])

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """As a model folder stores it."""
        return {f"{prefix}.values": self.values, f"{prefix}.to_cells": self.to_cells}

    def cells(self, points: np.ndarray) -> np.ndarray:
        mapped = homogeneous(points) @ self.to_cells.T
        return np.floor(np.nan_to_num(mapped[:, :2] / mapped[:, 2:], nan=-1).clip(-1, 1e6)).astype(int)

    def at(self, points: np.ndarray) -> np.ndarray:
        cells, shape = self.cells(points), self.values.shape[::-1]
        inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        return self.values[cells[:, 1] * inside, cells[:, 0] * inside] * inside


@dataclass(frozen=True)
class Converted:
    """A layer in other units than those of the points that it is given, such as pixels for points in metres."""

    layer: Layer
    convert: Callable[[np.ndarray], np.ndarray]

    def at(self, points: np.ndarray) -> np.ndarray:
        return self.layer.at(self.convert(points)) if len(points) else np.empty(0)


def walked_area(points: np.ndarray, tracks: np.ndarray) -> Layer:
    """Walkable ground, learned from how many tracks have passed over each place."""
    layer = Layer.around(points, GEOMETRY.learned_terrain_cells)
    cells = layer.cells(points).clip(0, len(layer.values) - 1)
    column, row, _ = np.unique(np.column_stack([cells, tracks]), axis=0).T  # A track counts once in a cell.
    np.add.at(layer.values, (row, column), 1)
    visits = cv2.GaussianBlur(layer.values, (0, 0), GEOMETRY.terrain_blur_cells)
    share_of_usual = np.minimum(visits / np.median(visits[row, column]), 1)
    return Layer(2 * share_of_usual**0.5 - 1, layer.to_cells)
