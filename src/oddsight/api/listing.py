"""The `models` verb."""

import shutil
from pathlib import Path

import polars as pl

from oddsight.api.options import AnyPath, output_path
from oddsight.core.listener import Listener
from oddsight.networks import catalogue, runtime
from oddsight.networks.pose_estimators import default_pose_model


def models(fetch: AnyPath | None = None, *, listener: Listener | None = None) -> pl.DataFrame:
    """Each network's role, origin and licence, and whether it is on this computer.

    With `fetch`, first put them all in that folder, which another computer can take as its ODDSIGHT_MODELS.
    """
    listener, pose = listener or Listener(), default_pose_model()
    if fetch is not None:
        folder = output_path(fetch, [], folder=True)
        for name in [entry.name for entry in catalogue.NETWORKS if entry.on_hub]:
            listener.inform(f"Fetching {name}")
            _copy(runtime.fetch(name), folder / name)
        if pose.is_file():
            _copy(pose, folder / pose.name)
        else:
            listener.caution(f"{pose} is missing, so it is left out; `make pose` gets it")
    rows = [
        (
            entry.role,
            entry.name,
            entry.origin,
            entry.licence,
            runtime.is_at_hand(entry.name) if entry.on_hub else pose.is_file(),
        )
        for entry in catalogue.NETWORKS
    ]
    return pl.DataFrame(rows, ["role", "name", "origin", "licence", "present"], orient="row")


def _copy(source: Path, target: Path) -> None:
    """A copy that was cut short must not pass for the model."""
    if not target.exists():
        unfinished = target.with_name(f".unfinished-{target.name}")
        shutil.copytree(source, unfinished, dirs_exist_ok=True) if source.is_dir() else shutil.copy(source, unfinished)
        unfinished.rename(target)
