"""Raw detector outputs to `Detections`."""

from functools import cache
from typing import Any

import numpy as np

from oddsight.core.frame import LABELS, OTHER_NAMES, Detections, Size
from oddsight.geometry import boxes

LOWEST_CONFIDENCE = 0.3


@cache
def label_indices(class_names: tuple[str, ...]) -> np.ndarray:
    """For each class of a network, its index in `LABELS`, or -1 if it is not tracked."""
    names = [OTHER_NAMES.get(name.lower(), name.lower()) for name in class_names]
    return np.array([LABELS.index(name) if name in LABELS else -1 for name in names])


def sigmoid(logits: Any) -> Any:
    return 0.5 + np.tanh(logits / 2) / 2


def logit(chances: Any) -> Any:
    return np.log((chances + 1e-4) / (1 - chances + 1e-4))


def from_scores(corners: np.ndarray, scores: np.ndarray, class_names: list[str]) -> Detections:
    labels = label_indices(tuple(class_names))[scores.argmax(axis=1)]
    found = Detections(corners.astype(float), labels, scores.max(axis=1).astype(float))
    return found[(labels >= 0) & (found.confidence >= LOWEST_CONFIDENCE)]


def from_independent_scores(corners: np.ndarray, scores: np.ndarray, class_names: list[str]) -> Detections:
    """Networks with a sigmoid for each class are sure at 0.5 where DETR is sure at 0.9: use DETR's scale."""
    return from_scores(corners, np.interp(scores, [0, 0.15, 0.45, 1], [0, 0.3, 0.9, 1]), class_names)


def from_queries(logits: np.ndarray, relative_boxes: np.ndarray, class_names: list[str], size: Size) -> Detections:
    """Read the DETR family's outputs. A last class beyond the named ones means "nothing", under a softmax."""
    corners = boxes.from_centres(relative_boxes[:, :2], relative_boxes[:, 2:]) * boxes.both_corners(size)
    if logits.shape[1] == len(class_names):
        return from_independent_scores(corners, sigmoid(logits), class_names)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return from_scores(corners, odds[:, :-1] / odds.sum(axis=1, keepdims=True), class_names)
