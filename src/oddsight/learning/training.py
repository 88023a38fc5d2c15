"""The training loop of every neural method. Importing this loads PyTorch."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from oddsight.core.listener import Listener

_CHECKS = 10


@dataclass(frozen=True)
class Schedule:
    title: str
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.0
    decay_per_epoch: float | None = None
    """None: warm up, then fall to zero."""
    patience: int = 4
    """Checks without progress, of ten in all, before it stops."""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable, without disturbing the caller's own random numbers."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield


def train(
    network: nn.Module,
    loss_of: Callable[[np.ndarray], Tensor],
    count: int,
    schedule: Schedule,
    listener: Listener,
    held_out_loss: Callable[[], float] | None = None,
) -> None:
    """`loss_of` takes indices below `count`. With `held_out_loss`, stop early and keep the best weights."""
    learned = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW(learned, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True)

    def pace(step: int) -> float:
        if schedule.decay_per_epoch:
            return schedule.decay_per_epoch ** (step * schedule.batch // count)
        return min((step + 1) / (0.05 * schedule.steps), (1 + np.cos(np.pi * step / schedule.steps)) / 2)

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, pace)
    best_loss, best_weights, worse = np.inf, None, 0
    with listener.task(schedule.title, schedule.steps) as report:
        for step, batch in zip(range(1, schedule.steps + 1), _batches(count, schedule.batch), strict=False):
            network.train()
            optimiser.zero_grad()
            loss_of(batch).backward()
            nn.utils.clip_grad_norm_(learned, 5.0)
            optimiser.step()
            scheduler.step()
            report(step)
            if held_out_loss and step * _CHECKS // schedule.steps != (step - 1) * _CHECKS // schedule.steps:
                network.eval()
                with torch.no_grad():
                    loss = held_out_loss()
                worse = 0 if loss < best_loss else worse + 1
                if not worse:
                    best_loss, best_weights = loss, copy.deepcopy(network.state_dict())
                elif worse >= schedule.patience:
                    break
    if best_weights:
        network.load_state_dict(best_weights)
    network.eval()


def _batches(count: int, size: int) -> Iterator[np.ndarray]:
    size = min(size, count)
    while True:
        yield from torch.randperm(count).numpy()[: count - count % size].reshape(-1, size)


def in_batches(function: Callable[..., Tensor], *arrays: np.ndarray, size: int = 512) -> np.ndarray:
    with torch.inference_mode():
        starts = range(0, len(arrays[0]), size)
        results = [function(*(torch.from_numpy(array[first : first + size]) for array in arrays)) for first in starts]
        return torch.cat(results).numpy()


def weights_of(network: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: values.numpy() for name, values in network.state_dict().items()}


def load_weights(network: nn.Module, prefix: str, arrays: dict[str, np.ndarray]) -> None:
    weights = {
        name: torch.tensor(arrays[prefix + name]).reshape(own.shape) for name, own in network.state_dict().items()
    }
    network.load_state_dict(weights)
    network.eval()
