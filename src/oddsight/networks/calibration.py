"""Synthetic pictures from which a network learns the ranges of its 8-bit numbers."""

import cv2
import numpy as np


def calibration_pictures() -> list[np.ndarray]:
    return [_dead_leaves(np.random.default_rng(seed)) for seed in range(16)]


def _dead_leaves(random: np.random.Generator) -> np.ndarray:
    """Overlapping shapes with the statistics of a photograph, so that int8 needs nobody's footage to calibrate."""
    picture = np.zeros((512, 640, 3), np.uint8)
    saturation, contrast = random.uniform(0, 0.8), random.uniform(0.4, 1)
    for radius_px in 3 / np.sqrt(random.uniform(1e-4, 1, 3000)):
        colour = np.clip(128 + contrast * random.uniform(-128, 128) + saturation * random.normal(0, 40, 3), 0, 255)
        centre, extent = random.uniform(0, [640, 512]), radius_px * random.uniform(0.3, 2, 2)
        if random.random() < 0.5:
            cv2.ellipse(picture, (tuple(centre), tuple(2 * extent), random.uniform(0, 180)), colour.tolist(), -1)
        else:
            cv2.rectangle(picture, *np.array([centre - extent, centre + extent], int).tolist(), colour.tolist(), -1)
    return cv2.resize(picture, (320, 256), interpolation=cv2.INTER_AREA)
