"""Pretrained networks: fetched, converted once for the CPU, and run."""

import hashlib
import json
import os
import pkgutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from oddsight.core.errors import OddsightError, SettingError
from oddsight.formats.atomic import cache_folder

Network = Callable[..., Sequence[np.ndarray]]
"""Arrays to arrays. The results last until the same thread calls it again."""
_WITHOUT_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
_FIRST_RUN = threading.Lock()
_RECIPE = 2
"""Raise it when a conversion changes, so that cached networks and the tracks made with them are made again."""


def fingerprint(name: str) -> str:
    """Changes whenever the network that `name` stands for does."""
    path = Path(name)
    identity = name
    if path.exists():
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        identity = repr([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return hashlib.sha256(os.fsencode(f"{_RECIPE} {identity}")).hexdigest()[:20]


def models_folder() -> Path:
    return Path(os.environ.get("ODDSIGHT_MODELS") or platformdirs.user_data_path("oddsight") / "models")


def is_at_hand(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return (models_folder() / name).is_dir() or isinstance(try_to_load_from_cache(name, "model.safetensors"), str)


def fetch(name: str) -> Path:
    """The folder of a transformers model: the user's own, or a download from the hub."""
    for folder in (Path(name), models_folder() / name):
        if folder.is_dir():
            return folder
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
    except HFValidationError as error:
        raise SettingError(f"{name}: no such model file or folder") from error
    except Exception as error:
        raise OddsightError(
            f"could not download {name} from huggingface.co ({type(error).__name__}). Check the name and the "
            f"connection, or run `hf download {name} --local-dir FOLDER/{name}` elsewhere and set "
            "ODDSIGHT_MODELS to that FOLDER"
        ) from error


@dataclass(frozen=True)
class Loaded:
    parts: dict[str, Network]
    facts: dict[str, Any]


class Pretrained:
    """A model on the hub or in a folder. Nothing is loaded until it is needed.

    `recipe` names the function that turns its folder into `converting.Parts`. It is a name since it needs PyTorch.
    """

    def __init__(self, name: str, recipe: str, device: str = "cpu") -> None:
        self.name, self.device, self._recipe = name, device, recipe
        self.fingerprint = f"{fingerprint(name)}-{recipe.rpartition(':')[2]}"
        self._loaded: Loaded | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _one_a_process, (self.name, self._recipe, self.device, self.fingerprint)

    @property
    def loaded(self) -> Loaded:
        with self._lock:
            self._loaded = self._loaded or self._load()
            return self._loaded

    def release(self) -> None:
        self._loaded = None

    def converted(self) -> Path:
        folder = cache_folder("networks") / self.fingerprint
        if not folder.is_dir():
            parts = self._parts()
            with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
                (target := Path(scratch, "network")).mkdir()
                parts.export(target)
                if not folder.is_dir():  # Another process may have finished first.
                    target.rename(folder)
        return folder

    def _parts(self) -> Any:
        return pkgutil.resolve_name(self._recipe)(fetch(self.name))

    def _load(self) -> Loaded:
        if self.device != "cpu":
            parts = self._parts()
            return Loaded(parts.on_device(self.device), parts.facts)
        folder = self.converted()
        networks = {path.stem: runner(path) for path in folder.glob("*.xml")}
        return Loaded(networks, json.loads((folder / "facts.json").read_text()))


@cache
def _one_a_process(name: str, recipe: str, device: str, version: str) -> Pretrained:
    """So that a cluster's worker loads a network once, not once a job."""
    return Pretrained(name, recipe, device)


@cache
def core() -> Any:
    import openvino

    instance = openvino.Core()
    instance.set_property({"CACHE_DIR": str(cache_folder("compiled"))})
    return instance


def runner(model: Any) -> Network:
    network, local = _compiled(model), threading.local()

    def run(*inputs: np.ndarray) -> Sequence[np.ndarray]:
        if hasattr(local, "request"):
            return local.request.infer(list(inputs), share_inputs=True, share_outputs=True).to_tuple()
        # OpenVINO's bindings set things up on first use, and deadlock if two threads do that at once.
        with _FIRST_RUN:
            local.request = network.create_infer_request()
            return run(*inputs)

    return run


def _compiled(model: Any) -> Any:
    """Compile a model or a model file. OpenVINO picks bfloat16 on processors that have it, else float32."""
    # Pinned threads would fight the decoder for one core.
    settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    if (threads := os.environ.get("OMP_NUM_THREADS", "")).isdigit():  # As Dask sets it, for one worker to a core.
        settings["INFERENCE_NUM_THREADS"] = int(threads)
    # It picks bfloat16 and 8-bit activations even where oneDNN has been barred from them, and then cannot compile.
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in _WITHOUT_BFLOAT16:
        settings |= {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0}
    return core().compile_model(model, "CPU", settings)
