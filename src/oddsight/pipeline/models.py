"""A learned method together with the views that it was learned on, and its folder on disk."""

import hashlib
import inspect
import os
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.base import Context
from oddsight.analysers.trajectory import Forecaster, Model
from oddsight.core.errors import InputError, SettingError
from oddsight.core.tracks import Recording
from oddsight.formats.cache import cache_folder
from oddsight.formats.model_folder import maker_of, read_model, write_model
from oddsight.geometry.earth import LocalMap
from oddsight.networks.recognisers import Encoders
from oddsight.pipeline.footage import KnownCameras
from oddsight.pipeline.views import View
lazy from oddsight.analysers.actions.taught.model import Taught
lazy from oddsight.analysers.actions.taught.settings import AT_USE
lazy from oddsight.analysers.trajectory.plugin import Method

if TYPE_CHECKING:
    from oddsight.core.site import Site

METHODS = {
    "density": "oddsight.analysers.trajectory.density.model:Density",
    "tsgad": "oddsight.analysers.trajectory.tsgad.model:Tsgad",
    "track-vae": "oddsight.analysers.trajectory.track_vae.model:TrackVae",
    "dcmu": "oddsight.analysers.trajectory.dcmu.model:Dcmu",
    "speed": "oddsight.analysers.trajectory.baselines:Speed",
    "z-score": "oddsight.analysers.trajectory.baselines:ZScore",
}
"""By name, so that only the method in use is imported."""


@dataclass
class StoredModel:
    method: str
    model: Model
    known: KnownCameras


def new_model(method: str, settings: dict[str, Any], seed: int) -> StoredModel:
    if method not in METHODS and ":" not in method:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}, or name yours as module:Class")
    kind = pkgutil.resolve_name(METHODS[method]) if method in METHODS else _own_method(method)
    return StoredModel(method, kind(settings, seed), KnownCameras())


def _trust(method: str) -> Path:
    return cache_folder("methods") / hashlib.sha256(os.fsencode(f"{Path.cwd()} {method}")).hexdigest()


def _own_method(method: str) -> Any:
    """From the working folder, or from anywhere that Python looks. The user has named it, so it is trusted there."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        kind = pkgutil.resolve_name(method)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingError(f"--method {method}: {error}") from error
    if not (isinstance(kind, type) and issubclass(kind, Method)) or inspect.isabstract(kind):
        raise SettingError(f"--method {method}: it must be a subclass of oddsight.Method with fit and score")
    _trust(method).touch()
    return kind


def save_model(stored: StoredModel, folder: Path, keep_previous: bool = False) -> Path | None:
    """Return where the model that it replaces is kept, if one is."""
    facts, arrays = stored.model.state()
    views = [{"camera": view.camera, "size": view.size, "channel": view.channel} for view in stored.known.views]
    signatures = {f"view.{index}": np.stack(view.signatures) for index, view in enumerate(stored.known.views)}
    maps = {camera: asdict(local) for camera, local in stored.known.maps.items()}
    facts = {"method": stored.method, **facts, "views": views, "maps": maps}
    return write_model(folder, facts, arrays | signatures, keep_previous)


def load_model(
    folder: Path, settings: dict[str, Any], trusted: str | None = None, seed: int | None = None
) -> StoredModel:
    """`settings` and `seed` replace those that it was learned with, where the method allows that."""
    facts, arrays = read_model(folder)
    if "classes" in facts:
        raise InputError(f"{folder}: `teach` made this model, so it knows classes and not what is normal")
    # A folder from someone else must not choose what code runs.
    if ":" in (method := str(facts.get("method"))) and method != trusted and not _trust(method).exists():
        raise InputError(f"{folder}: it runs the code of {method}; if you trust that, add --method {method} once")
    try:
        stored = new_model(facts["method"], facts["settings"] | settings, facts["seed"] if seed is None else seed)
        stored.model.restore(facts, arrays)
        stored.known.cameras = stored.model.cameras()
        stored.known.maps = {camera: LocalMap(**local) for camera, local in facts["maps"].items()}
        stored.known.views = [
            View(view["camera"], tuple(view["size"]), list(arrays[f"view.{index}"]), view["channel"])
            for index, view in enumerate(facts["views"])
        ]
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder}: the model is damaged ({error!r:.100})") from error
    return stored


def models_for(camera: str, models: Sequence[Model]) -> list[Model]:
    """Those that know the camera. If none does, all of them, for what holds on any camera."""
    return [model for model in models if camera in model.cameras()] or list(models)


def context_for(recording: Recording, models: Sequence[Model], alerts_per_day: float, site: Site | None) -> Context:
    forecaster = next((model for model in models if isinstance(model, Forecaster)), None)
    return Context(recording, site, models, forecaster, alerts_per_day)


def known_to(models: list[StoredModel]) -> KnownCameras:
    cameras = list(dict.fromkeys(camera for model in models for camera in model.known.cameras))
    known = KnownCameras(cameras, [view for model in models for view in model.known.views])
    for camera, local in (pair for model in models for pair in model.known.maps.items()):
        if known.maps.setdefault(camera, local) != local:
            raise InputError(f"the models centre camera {camera} on different places; learn both with a site `origin`")
    return known


def load_models(
    folders: list[Path], settings: dict[str, Any], encoders: Encoders, recognition: bool, trusted: str | None = None
) -> tuple[list[StoredModel], RecognitionConfig | None]:
    """Those of what is normal, and all that is to be recognised. Each takes the settings that are meant for it."""
    taught = []
    if teaching := [folder for folder in folders if maker_of(folder) == "teach"]:
        if not recognition:
            raise InputError(f"{teaching[0]}: this model recognises, so leave out --no-recognition")
        own = {name: value for name, value in settings.items() if name in AT_USE or len(teaching) == len(folders)}
        settings = {name: value for name, value in settings.items() if name not in own}
        taught = [Taught(folder, own, encoders) for folder in teaching]
        for model in taught:
            if not (model.anomalous and (model.normal or model.method == "owlvit")):
                cause = f"name the normal ones among {', '.join(model.classes)}, as in --set normal={model.classes[0]}"
                raise InputError(f"{model.folder}: it needs normal and anomalous classes; {cause}")
    models = [load_model(folder, settings, trusted) for folder in folders if folder not in teaching]
    return models, RecognitionConfig(encoders, taught=tuple(taught)) if recognition else None
