"""The products of many vectors of bytes with one query. NumPy would first copy them all as floats."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
lazy import numba

SCALE = 127.0
_FEW_ROWS = 20_000
"""Up to here, NumPy is done before Numba has compiled."""


def quantised(units: np.ndarray, gain: float) -> np.ndarray:
    """`gain` times each part of a unit vector is to lie within 1."""
    return np.clip(np.round(SCALE * gain * units), -SCALE, SCALE).astype(np.int8)


def products(vectors: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
    query = query.astype(np.float32)
    if len(rows) <= _FEW_ROWS:
        return vectors[rows] @ query
    multiply, threads = _compiled(), os.process_cpu_count() or 1
    with ThreadPoolExecutor(threads) as pool:
        parts = pool.map(lambda some: multiply(vectors, some, query), np.array_split(rows, threads))
        return np.concatenate(list(parts))


@cache
def _compiled() -> Callable[..., np.ndarray]:
    @numba.njit(nogil=True, fastmath=True)
    def multiply(vectors: np.ndarray, rows: np.ndarray, query: np.ndarray) -> np.ndarray:
        totals = np.empty(len(rows), np.float32)
        for index in range(len(rows)):
            vector, total = vectors[rows[index]], np.float32(0)
            for part in range(len(query)):
                total += np.float32(vector[part]) * query[part]
            totals[index] = total
        return totals

    return multiply
