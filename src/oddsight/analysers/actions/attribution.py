"""Which parts of each frame led a network to its result. Importing this loads PyTorch.

An activation map is the gradient of the score times the departure of each cell's features from the usual, a form of
Grad-CAM (Selvaraju et al. 2017). A saliency map is the gradient at each pixel, integrated along the way
from a blank picture (Sundararajan et al. 2017): taken once, it shows little but a transformer's patches.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from oddsight.analysers import crops
from oddsight.analysers.actions import clip_classifiers, objects
from oddsight.analysers.actions.taught import fine_tuning, networks, views
from oddsight.analysers.actions.taught.model import Taught
from oddsight.analysers.frames import TrackedFrame, Window
from oddsight.core.settings import Explanation
from oddsight.geometry import boxes
from oddsight.networks import hub, vision_language
from oddsight.networks.conversion import quietly

_FILTER_PX = 56
_FILTERS_ACROSS = 8
_INTEGRATION_STEPS = 6
_pretrained = cache(lambda name: vision_language.pretrained(hub.fetch(name)))


@dataclass(frozen=True)
class Probe:
    """A network cut in two, with what it was shown."""

    rgb: np.ndarray
    region: np.ndarray
    module: nn.Module
    before: Callable[[Tensor], Tensor]
    after: Callable[[Tensor], Tensor]
    """To the score."""
    as_cells: Callable[[Tensor], Tensor]
    """The output of `before` as (time, rows, columns, channels)."""

    def score(self, rgb: np.ndarray) -> float:
        with torch.no_grad():
            return float(self.after(self.before(torch.from_numpy(rgb))))

    def maps(self, how: Explanation) -> np.ndarray:
        """From 0 to 1, of the shape of `rgb` without its colours."""
        with quietly(), torch.enable_grad():
            raw = self._saliency() if how == "saliency" else self._activation()
        frames, height, width = self.rgb.shape[:3]
        per_frame = raw.numpy()[np.arange(frames) * len(raw) // frames]
        maps = np.stack([cv2.GaussianBlur(cv2.resize(one, (width, height)), (0, 0), width / 25) for one in per_frame])
        return np.clip(maps / max(float(np.quantile(maps, 0.998)), 1e-12), 0, 1)

    def _activation(self) -> Tensor:
        features = self.before(torch.from_numpy(self.rgb)).requires_grad_(True)
        gradient = torch.autograd.grad(self.after(features), features)[0]
        cells = self.as_cells(features.detach())
        return (self.as_cells(gradient) * (cells - cells.mean(dim=(1, 2), keepdim=True))).sum(dim=3).relu()

    def _saliency(self) -> Tensor:
        pixels = torch.from_numpy(self.rgb).float()
        blank = pixels.mean(dim=(0, 1, 2))
        gradients = []
        for step in range(_INTEGRATION_STEPS):
            blend = blank.lerp(pixels, (step + 0.5) / _INTEGRATION_STEPS).requires_grad_(True)
            gradients.append(torch.autograd.grad(self.after(self.before(blend)), blend)[0])
        return (torch.stack(gradients).mean(dim=0) * (pixels - blank)).sum(dim=3)

    def filters(self) -> np.ndarray:
        """The strongest kernels of the first layer, as a BGR picture."""
        first = next(layer for layer in self.module.modules() if isinstance(layer, nn.Conv2d | nn.Conv3d))
        kernels = (first.weight if first.weight.ndim == 4 else first.weight.mean(dim=2)).detach().permute(0, 2, 3, 1)
        strongest = kernels[kernels.flatten(1).norm(dim=1).argsort(descending=True)].numpy()[: _FILTERS_ACROSS**2]
        sheet = np.zeros((_FILTERS_ACROSS * _FILTER_PX,) * 2 + (3,), np.uint8)
        for index, kernel in enumerate(strongest):
            top, left = np.multiply(divmod(index, _FILTERS_ACROSS), _FILTER_PX)
            tile = cv2.resize(kernel[..., ::-1], (_FILTER_PX - 2,) * 2, interpolation=cv2.INTER_NEAREST)
            sheet[top : top + len(tile), left : left + len(tile)] = 128 + 127 * tile / max(np.abs(tile).max(), 1e-9)
        return sheet


def probe(classifier: Any, kind: str, window: Window, box: np.ndarray) -> Probe:
    """For the classifier that recognised `kind`, on the window and at the box of one of its predictions."""
    if isinstance(classifier, objects.ObjectDetector):
        return _of_objects(classifier, kind, window[-1], box)
    if isinstance(classifier, clip_classifiers.ClipClassifier):
        rgb = clip_classifiers.shown(window, box)
        return _of_xclip(classifier.encoders.clips.name, rgb, box, classifier.texts, classifier.read)
    assert isinstance(classifier, Taught)
    return _of_taught(classifier, kind, window, box)


def _of_taught(classifier: Taught, kind: str, window: Window, box: np.ndarray) -> Probe:
    rgb = views.shown(window, box, classifier.settings, classifier.encoders)
    classes = classifier.learned
    # The score is the class's logit less the mean of all logits.
    contrast = np.eye(len(classes), dtype="f4")[classes.index(kind)] - 1 / len(classes)
    if head := classifier.head:
        weights, name = contrast @ head[0], classifier.encoders.clips.name
        return _of_xclip(name, rgb, box, clip_classifiers.NO_TEXTS, lambda features, _: weights @ features)
    network = networks.restored(classifier.folder)[0]

    def score(maps: Tensor) -> Tensor:
        return network.top(maps[None])[0] @ torch.from_numpy(contrast)

    return Probe(rgb, box, network, network.trunk, score, lambda maps: maps.movedim(1, -1))


def _of_xclip(name: str, rgb: np.ndarray, region: np.ndarray, texts: np.ndarray, read: Callable[..., Any]) -> Probe:
    encoder = vision_language.ClipEncoder(*_pretrained(name))
    order = torch.from_numpy(clip_classifiers.frame_order(len(rgb)))

    def score(tokens: Tensor) -> Tensor:
        features, logits = encoder.after(tokens, order, torch.tensor(texts))
        return _differentiable(lambda values: read(*np.split(values, [len(features)])), torch.cat([features, logits]))

    return Probe(rgb, region, encoder, encoder.before, score, lambda tokens: tokens[:, 1:].unflatten(1, (7, 7)))


def _of_objects(classifier: objects.ObjectDetector, kind: str, tracked: TrackedFrame, box: np.ndarray) -> Probe:
    side_px = max(4 * boxes.sizes(box).max(), 0.3 * tracked.frame.size[1])
    region = crops.square(boxes.centres(box), side_px, tracked.frame.size)
    rgb = objects.shown(tracked, region, objects.CLOSE_PX)
    model, normalise = _pretrained(classifier.encoders.objects.name)
    encoder = vision_language.OwlEncoder(model, normalise)
    heads = (
        fine_tuning.restored(Path(classifier.tuned[0].name)) if classifier.tuned else vision_language.OwlHeads(model)
    )

    def score(tokens: Tensor) -> Tensor:
        logits = heads(encoder.after(tokens), torch.tensor(classifier.queries))[0]
        best = classifier.read(logits.detach().numpy())[kind].argmax()
        return _differentiable(lambda values: classifier.read(values[None])[kind][0], logits[best])

    grid = tuple(side // objects.CELL_PX for side in rgb.shape[1:3])
    return Probe(rgb, region, encoder, encoder.before, score, lambda tokens: tokens[:, 1:].unflatten(1, grid))


def _differentiable(read: Callable[[np.ndarray], Any], outputs: Tensor) -> Tensor:
    """A score that NumPy code computes from a network's outputs, with its gradient from finite differences."""
    values = outputs.detach().double().numpy()
    score = float(read(values))
    if not outputs.requires_grad:
        return torch.tensor(score)
    slopes = [(read(values + 1e-4 * step) - score) / 1e-4 for step in np.eye(len(values))]
    return score + (outputs - outputs.detach()) @ torch.tensor(slopes, dtype=outputs.dtype)
