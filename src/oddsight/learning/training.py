"""The training loop of every neural method. Importing this loads PyTorch."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from oddsight.core.listener import Listener
from oddsight.learning.device import DEVICE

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
    half: bool = False
    """Whether bfloat16 is precise enough, where the processor has it."""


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
    paces: dict[str, float] | None = None,
) -> None:
    """`loss_of` takes indices below `count`. With `held_out_loss`, stop early and keep the best weights.

    The losses are to make their tensors with `torch.as_tensor`, which puts them on the training device.
    `paces` scales the learning rate of the network's named children.
    """
    home, rates = next(network.parameters()).device, defaultdict(list)
    network.to(DEVICE.get())
    for name, weights in network.named_parameters():
        if weights.requires_grad:
            rates[schedule.learning_rate * (paces or {}).get(name.partition(".")[0], 1)].append(weights)
    learned, groups = list(chain(*rates.values())), [{"params": some, "lr": rate} for rate, some in rates.items()]
    optimiser = torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)
    device = learned[0].device.type
    precision = torch.autocast(device, torch.bfloat16, enabled=schedule.half and _has_bfloat16(device))

    def pace(step: int) -> float:
        if schedule.decay_per_epoch:
            return schedule.decay_per_epoch ** (step * schedule.batch // count)
        return min((step + 1) / (0.05 * schedule.steps), (1 + np.cos(np.pi * step / schedule.steps)) / 2)

    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, pace)
    best_loss, best_weights, worse = np.inf, None, 0
    with listener.task(schedule.title, schedule.steps) as report, _default_device(learned[0].device):
        for step, batch in zip(range(1, schedule.steps + 1), _batches(count, schedule.batch), strict=False):
            network.train()
            optimiser.zero_grad()
            with precision:
                batch_loss = loss_of(batch)
            batch_loss.backward()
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
    network.eval().to(home)


def _default_device(device: torch.device) -> AbstractContextManager[object]:
    """It slows every call, so the CPU goes without."""
    return nullcontext() if device.type == "cpu" else device


def _has_bfloat16(device: str) -> bool:
    """In hardware: emulated, it is far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16")) and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _batches(count: int, size: int) -> Iterator[np.ndarray]:
    size = min(size, count)
    while True:
        yield from torch.randperm(count, device="cpu").numpy()[: count - count % size].reshape(-1, size)


def in_batches(
    function: Callable[..., Tensor], *arrays: np.ndarray, size: int = 512, device: str = "cpu"
) -> np.ndarray:
    with torch.inference_mode():
        results = [
            function(*(torch.from_numpy(array[first : first + size]).to(device) for array in arrays))
            for first in range(0, len(arrays[0]), size)
        ]
        return torch.cat(results).cpu().numpy()


def weights_of(network: nn.Module, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: values.cpu().numpy() for name, values in network.state_dict().items()}


def load_weights(network: nn.Module, prefix: str, arrays: dict[str, np.ndarray]) -> None:
    weights = {
        name: torch.tensor(arrays[prefix + name]).reshape(own.shape) for name, own in network.state_dict().items()
    }
    network.load_state_dict(weights)
    network.eval()
