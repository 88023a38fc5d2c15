"""The threshold at which the sorted errors level off."""

import numpy as np

_FACTOR, _STAYING, _MARGIN = 3.0, 0.6, 2.5


def plateau_threshold(errors: np.ndarray) -> float:
    """The plateau ends at the lowest error above the median that could be tripled and still keep three in five of the
    trajectories above it. Only ratios enter, so neither the errors' scale nor their number matters.
    """
    ordered = np.sort(errors)
    upper = ordered[len(ordered) // 2 :]
    staying = (len(upper) - np.searchsorted(upper, upper * _FACTOR)) / np.arange(len(upper), 0, -1)
    # With no such error, all are on the plateau.
    edge = upper[(staying >= _STAYING).argmax()] if (staying >= _STAYING).any() else upper[-1]
    return float(edge * _MARGIN)
