"""A learned method together with the views that it was learned on, and its folder on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oddsight.core.errors import InputError
from oddsight.formats.model_folder import read_model, write_model
from oddsight.normality import Model
from oddsight.normality.density.model import Density
from oddsight.pipeline.cameras import View

METHODS = {"density": Density}


@dataclass
class StoredModel:
    method: str
    normality: Model
    views: list[View]


def new_model(method: str) -> StoredModel:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    return StoredModel(method, METHODS[method](), [])


def save_model(model: StoredModel, folder: Path) -> None:
    facts, arrays = model.normality.state()
    views = [{"camera": view.camera, "size": view.size, "channel": view.channel} for view in model.views]
    looks = {f"view.{index}": np.stack(view.looks) for index, view in enumerate(model.views)}
    write_model(folder, {"method": model.method, **facts, "views": views}, arrays | looks)


def load_model(folder: Path) -> StoredModel:
    facts, arrays = read_model(folder)
    try:
        views = [
            View(view["camera"], tuple(view["size"]), list(arrays[f"view.{index}"]), view["channel"])
            for index, view in enumerate(facts["views"])
        ]
        return StoredModel(facts["method"], METHODS[facts["method"]].from_state(facts, arrays), views)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: the model is damaged, or of an unknown method ({error!r})") from error
