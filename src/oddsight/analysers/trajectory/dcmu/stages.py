"""The three stages of learning: motion alone, motion in context, and the widening of the forecasts."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from oddsight.analysers.trajectory.dcmu.examples import Examples, count
from oddsight.analysers.trajectory.dcmu.network import DcmuNetwork, loss
from oddsight.analysers.trajectory.dcmu.recalibration import checked_steps
from oddsight.analysers.trajectory.dcmu.settings import DCMU, DcmuSettings
from oddsight.analysers.trajectory.dcmu.streams import Predictor
from oddsight.core.listener import Listener
from oddsight.learning import training
from oddsight.learning.regions import region_levels

_WIDENINGS = np.geomspace(*DCMU.widening_limits, 7)


def fit(
    network: DcmuNetwork, learned: Examples, held_out: Examples, settings: DcmuSettings, listener: Listener
) -> None:
    """The first two stages."""

    def loss_of(batch: np.ndarray, with_context: bool) -> Tensor:
        inputs = _augmented({name: torch.as_tensor(values[batch]) for name, values in learned.items()})
        return loss(network(inputs, with_context), inputs["future"], settings.calibration)

    def held_out_loss(with_context: bool) -> float:
        inputs = {name: torch.as_tensor(values) for name, values in held_out.items()}
        return float(loss(network(inputs, with_context), inputs["future"], settings.calibration))

    def train(title: str, steps: float, learning_rate: float, with_context: bool) -> None:
        schedule = training.Schedule(
            title, int(steps) + 1, DCMU.batch, learning_rate, DCMU.weight_decay, patience=DCMU.patience_checks
        )
        batch_loss = partial(loss_of, with_context=with_context)
        training.train(network, batch_loss, count(learned), schedule, listener, partial(held_out_loss, with_context))

    steps = settings.effort * np.clip(DCMU.epochs * count(learned) / DCMU.batch, *DCMU.step_limits)
    train("Motion", DCMU.motion_stage_share * steps, DCMU.motion_learning_rate, with_context=False)
    network.encoder.requires_grad_(settings.joint)
    train("Motion in context", (1 - DCMU.motion_stage_share) * steps, DCMU.context_learning_rate, settings.context)


def widening(predictor: Predictor, held_out: Examples) -> np.ndarray:
    """For each step, the factor on its covariances that makes its region hold as many points as it claims."""
    weights, paths, covariances = predictor.run(held_out)
    ahead = paths.shape[2]
    steps = checked_steps(ahead)
    factors = []
    for step in steps:
        truth = held_out["future"][:, step]
        rows = np.flatnonzero(np.isfinite(truth[:, 0]))[: DCMU.most_widening_points]
        factors.append(_widening_of_step(weights[rows], paths[rows, :, step], covariances[rows, :, step], truth[rows]))
    return np.interp(np.arange(ahead), steps, factors).astype("f4")


def _widening_of_step(weights: np.ndarray, means: np.ndarray, covariances: np.ndarray, truth: np.ndarray) -> float:
    if len(truth) < DCMU.fewest_widening_points:
        return 1.0
    levels = [region_levels(weights, means, covariances * factor, truth) for factor in _WIDENINGS]
    covered = (np.array(levels) <= DCMU.region_chance).sum(axis=1)
    return float(np.interp(DCMU.region_chance * len(truth), covered, _WIDENINGS))


def _augmented(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Another scene has other speeds, other jitter, shorter tracks, and perhaps no map."""
    size, seen = batch["path"].shape[:2]

    def sometimes(share: float) -> Tensor:
        return (torch.rand(size) < share)[:, None, None]

    mirrored = sometimes(0.5)
    changes_speed = sometimes(DCMU.speed_change_share)
    speed_factor = torch.empty(size, 1, 1).uniform_(*DCMU.log_speed_changes).exp()
    factor = torch.where(changes_speed, speed_factor, 1) * torch.where(mirrored, torch.tensor([1.0, -1.0]), 1)

    jitter = torch.randn(size, seen, 2) * sometimes(DCMU.jitter_share) * torch.rand(size, 1, 1) * DCMU.most_jitter_units
    origin = jitter[:, -1:]
    path = batch["path"] * factor + jitter - origin

    shortened = sometimes(DCMU.shortened_share)
    hidden = shortened & (torch.arange(seen)[:, None] < torch.randint(seen - 1, (size, 1, 1)))
    ground = torch.where(mirrored[..., None], batch["ground"].flip(2), batch["ground"])
    ground = ground * sometimes(DCMU.map_share)[..., None]
    appearance = batch["appearance"] * sometimes(DCMU.appearance_share)[:, 0]
    future_jitter = torch.randn_like(batch["future"]) * jitter.std(dim=(1, 2), keepdim=True)
    return {
        "path": path.masked_fill(hidden, torch.nan),
        "box": batch["box"].masked_fill(hidden, torch.nan),
        "appearance": appearance,
        "others": batch["others"] * factor[:, None],
        "ground": ground,
        "future": batch["future"] * factor - origin + future_jitter,
    }
