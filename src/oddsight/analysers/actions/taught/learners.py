"""Trains a clip recogniser's head or top layers on cached features."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
lazy import torch
lazy from sklearn.linear_model import LogisticRegression

from oddsight.analysers.actions import clip_classifiers
from oddsight.analysers.actions.taught.settings import TEACHING, Teaching
from oddsight.core.listener import Listener
from oddsight.networks.recognisers import Encoders
lazy from oddsight.analysers.actions.taught.networks import untaught
lazy from oddsight.learning import training

Fetch = Callable[[np.ndarray], np.ndarray]
"""The features of the examples with these indices."""


class Learner(Protocol):
    facts: dict[str, Any]
    is_quick: bool
    """Whether it fits quickly enough to do so a second time."""

    def features(self, rgb: np.ndarray) -> np.ndarray: ...

    def fit(self, fetch: Fetch, labels: np.ndarray, weights: np.ndarray, listener: Listener) -> None: ...

    def logits(self, features: np.ndarray) -> np.ndarray: ...

    def arrays(self) -> dict[str, np.ndarray]: ...


class LinearLearner:
    """Logistic regression on X-CLIP's features."""

    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self.facts: dict[str, Any] = {}
        self.is_quick = True

    def features(self, rgb: np.ndarray) -> np.ndarray:
        return clip_classifiers.encoded(self._encoders, rgb)[0]

    def fit(self, fetch: Fetch, labels: np.ndarray, weights: np.ndarray, listener: Listener) -> None:
        features = fetch(np.arange(len(labels))).astype(float)
        mean = features.mean(axis=0)
        spread = np.sqrt(features.var(axis=0).sum()) + 1e-6
        sample_weights = TEACHING.linear_total_weight * weights / weights.sum()
        fitted = LogisticRegression(max_iter=1000).fit((features - mean) / spread, labels, sample_weights)
        # For two classes scikit-learn gives one logit, which is split between them.
        to_classes = np.array([[-0.5], [0.5]]) if len(fitted.coef_) == 1 else np.eye(len(fitted.coef_))
        self._weights = to_classes @ fitted.coef_ / spread
        self._bias = to_classes @ fitted.intercept_ - self._weights @ mean

    def logits(self, features: np.ndarray) -> np.ndarray:
        return features @ self._weights.T + self._bias

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self._weights.astype(np.float32), "bias": self._bias.astype(np.float32)}


class NetworkLearner:
    """Trains a network's `top` on the outputs of its `trunk`."""

    def __init__(self, method: str, settings: Teaching, classes: int, seed: int, device: str) -> None:
        self._steps = settings.steps
        self._seed = seed
        self._device = device
        with training.seeded(seed):
            network, architecture = untaught(method, settings, classes)
        self._network = network.to(device)
        self.facts = {"architecture": architecture}
        self.is_quick = method == "cgru" and settings.motion_features

    def features(self, rgb: np.ndarray) -> np.ndarray:
        return training.in_batches(self._network.trunk, rgb, device=self._device)

    def fit(self, fetch: Fetch, labels: np.ndarray, weights: np.ndarray, listener: Listener) -> None:
        def loss_of(batch: np.ndarray) -> torch.Tensor:
            maps, truth, shares = (torch.as_tensor(values) for values in (fetch(batch), labels[batch], weights[batch]))
            losses = torch.nn.functional.cross_entropy(self._network.top(maps.float()), truth, reduction="none")
            return (losses * shares).mean() / weights.mean()

        schedule = training.Schedule(
            "Training", self._steps, TEACHING.batch, TEACHING.learning_rate, TEACHING.weight_decay, mixed_precision=True
        )
        rate_factors = {"backbone": TEACHING.backbone_rate_factor}
        with training.seeded(self._seed):
            training.train(self._network, loss_of, len(labels), schedule, listener, rate_factors=rate_factors)

    def logits(self, features: np.ndarray) -> np.ndarray:
        return training.in_batches(self._network.top, features.astype("f4"), size=TEACHING.batch, device=self._device)

    def arrays(self) -> dict[str, np.ndarray]:
        return training.weights_of(self._network, "")
