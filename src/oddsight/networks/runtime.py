"""Converted networks on disk, and compiled ones in memory."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from oddsight.core.errors import OddsightError, SettingError
from oddsight.formats.atomic import cache_folder

_WITHOUT_BFLOAT16 = ("SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX512_CORE", "AVX512_CORE_VNNI")
_RECIPE = 1
"""Raise it when a conversion changes, so that cached networks and the tracks made with them are made again."""


def fingerprint(name: str) -> str:
    """Changes whenever the network that `name` stands for does."""
    path = Path(name)
    identity = name
    if path.exists():
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        identity = repr([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return hashlib.sha256(os.fsencode(f"{_RECIPE} {identity}")).hexdigest()[:20]


def fetch(name: str) -> Path:
    """The folder of a transformers model: the user's own, or a download from the hub."""
    if Path(name).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import HFValidationError

    try:
        return Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]))
    except HFValidationError as error:
        raise SettingError(f"{name}: no such model file or folder") from error
    except Exception as error:
        raise OddsightError(
            f"could not download {name} from huggingface.co ({type(error).__name__}). Check the name and the "
            f"connection, or run `hf download {name} --local-dir FOLDER` elsewhere and give that folder instead"
        ) from error


def converted(name: str, convert: Callable[[Path, Path], None]) -> Path:
    """The folder that `convert(source, target)` filled for this model, now or in an earlier run."""
    folder = cache_folder("networks") / fingerprint(name)
    if not folder.is_dir():
        source = fetch(name)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
            target = Path(scratch) / "network"
            target.mkdir()
            convert(source, target)
            if not folder.is_dir():  # Another process may have finished first.
                target.rename(folder)
    return folder


@cache
def core() -> Any:
    import openvino

    instance = openvino.Core()
    instance.set_property({"CACHE_DIR": str(cache_folder("compiled"))})
    return instance


def compiled(model: Any) -> Any:
    """Compile a model or a model file. OpenVINO picks bfloat16 on processors that have it, else float32."""
    # Pinned threads would fight the decoder for one core.
    settings = {"PERFORMANCE_HINT": "LATENCY", "ENABLE_CPU_PINNING": False}
    # It picks bfloat16 even where oneDNN has been barred from using it, and then cannot compile.
    if os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() in _WITHOUT_BFLOAT16:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    return core().compile_model(model, "CPU", settings)
