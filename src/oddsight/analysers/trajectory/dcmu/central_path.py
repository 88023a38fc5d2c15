"""The one path that is nearest, on average, to where an object may go."""

import numpy as np

_ITERATIONS = 6


def with_central_path(weights: np.ndarray, paths: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The paths, with the mixture's geometric median in place of the likeliest mode's.

    The modes are trained to differ, so even the likeliest is a poor single guess. This is Weiszfeld's algorithm, with
    each mode's spread added to its distance.
    """
    x, y = np.moveaxis(paths, 3, 0).copy()
    variances = (covariances[..., 0] + covariances[..., 2]) / 2
    pulls = np.broadcast_to(weights[..., None], x.shape)
    for _ in range(_ITERATIONS):
        middle_x, middle_y = ((pulls * values).sum(axis=1) / pulls.sum(axis=1) for values in (x, y))
        pulls = weights[..., None] / np.sqrt((x - middle_x[:, None]) ** 2 + (y - middle_y[:, None]) ** 2 + variances)
    paths = paths.copy()
    paths[np.arange(len(paths)), weights.argmax(axis=1)] = np.stack([middle_x, middle_y], axis=2)
    return paths
