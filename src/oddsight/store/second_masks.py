"""Sets of whole seconds, as a bit for each second of an hour. A month of them is read in a moment."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from oddsight.core.time_axis import Span

HOUR_S = 3600
Masks = dict[int, int]
"""By the hour since 1970. Bit 0 is its first second."""


def masks_of(spans: Iterable[Span]) -> Masks:
    masks: Masks = {}
    for start_s, end_s in spans:
        first = math.floor(start_s)
        end = max(math.ceil(end_s), first + 1)
        for hour in range(first // HOUR_S, (end - 1) // HOUR_S + 1):
            low, high = max(first - hour * HOUR_S, 0), min(end - hour * HOUR_S, HOUR_S)
            masks[hour] = masks.get(hour, 0) | (1 << high) - (1 << low)
    return masks


def union(one: Masks, other: Masks) -> Masks:
    return one | {hour: mask | one.get(hour, 0) for hour, mask in other.items()}


def intersection(one: Masks, other: Masks) -> Masks:
    return {hour: mask & other[hour] for hour, mask in one.items() if hour in other}


def packed(mask: int) -> bytes:
    return mask.to_bytes(HOUR_S // 8, "little")


def unpacked(blob: bytes) -> int:
    return int.from_bytes(blob, "little")


def spans_of(masks: Masks) -> list[Span]:
    spans: list[Span] = []
    for hour, mask in sorted(masks.items()):
        bits = np.unpackbits(np.frombuffer(packed(mask), np.uint8), bitorder="little")
        edges = hour * HOUR_S + np.flatnonzero(np.diff(bits, prepend=0, append=0))
        for start_s, end_s in edges.reshape(-1, 2).tolist():
            goes_on = spans and spans[-1][1] == start_s
            spans.append((spans.pop()[0] if goes_on else start_s, end_s))
    return spans


def bars_of(masks: Masks, edges_s: Sequence[int]) -> list[list[float]]:
    """The start and end of each bin that holds any seconds, and their share of it. Equal neighbours are joined."""
    hours = sorted(masks)
    before = [0, *accumulate(masks[hour].bit_count() for hour in hours)]
    counts = []
    for edge_s, index in zip(edges_s, np.searchsorted(hours, np.array(edges_s) // HOUR_S).tolist(), strict=True):
        hour, second = divmod(edge_s, HOUR_S)
        counts.append(before[index] + (masks.get(hour, 0) & (1 << second) - 1).bit_count())
    bars: list[list[float]] = []
    for (start_s, end_s), (low, high) in zip(pairwise(edges_s), pairwise(counts), strict=True):
        if not (share := math.ceil(10 * (high - low) / (end_s - start_s)) / 10):
            continue
        if bars and bars[-1][1:] == [start_s, share]:
            bars[-1][1] = end_s
        else:
            bars.append([start_s, end_s, share])
    return bars
