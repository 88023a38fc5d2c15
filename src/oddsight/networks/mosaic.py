"""Packs the changed cells of a picture into one small picture."""

import cv2
import numpy as np

_CANVAS_HEIGHTS = (8, 16, 24, 32, 64)
"""OpenVINO prepares kernels for each new input shape, so shapes are few."""


def tiles_around(cells: np.ndarray) -> np.ndarray:
    """Rectangles (column, row, width, height) that cover the true cells of a grid, tallest first."""
    tiles = cv2.connectedComponentsWithStats(cells.view(np.uint8), connectivity=4)[2][1:, :4]
    return tiles[np.argsort(-tiles[:, 3], kind="stable")]


def pack(tiles: np.ndarray) -> tuple[tuple[int, int], list[tuple[int, int]]]:
    """The smallest canvas (width, height) found for the tiles, and each tile's corner on it."""
    tallest = int(tiles[:, 3].max())
    choices = [height for height in _CANVAS_HEIGHTS if height >= tallest][:4] or [tallest]
    return min((_pack_to_height(tiles, height) for height in choices), key=lambda way: way[0][0] * way[0][1])


def _pack_to_height(tiles: np.ndarray, height: int) -> tuple[tuple[int, int], list[tuple[int, int]]]:
    filled = [0] * height
    corners = []
    for _, _, tile_width, tile_height in tiles.tolist():
        left, top = min((max(filled[row : row + tile_height]), row) for row in range(height - tile_height + 1))
        filled[top : top + tile_height] = [left + tile_width] * tile_height
        corners.append((left, top))
    width_step = 2 if max(filled) <= 16 else 4
    return (-(-max(filled) // width_step) * width_step, height), corners
