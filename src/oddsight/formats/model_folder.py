"""Model folders: `model.json` and `arrays.safetensors`. Loading one runs no code."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from oddsight.core.errors import InputError
from oddsight.formats.atomic import staged_folder

FORMAT_VERSION = 1


def write_model(folder: Path, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    with staged_folder(folder) as staging:
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (staging / "arrays.safetensors").write_bytes(safetensors.numpy.save(contiguous))
        (staging / "model.json").write_text(json.dumps({"format_version": FORMAT_VERSION, **facts}, indent=1))


def read_model(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not (folder / "model.json").is_file():
        raise InputError(f"{folder}: not a model folder (it has no model.json); `oddsight learn` makes one")
    try:
        facts = json.loads((folder / "model.json").read_text())
        if facts["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: made by a newer Oddsight (format {facts['format_version']}); upgrade")
        return facts, safetensors.numpy.load_file(folder / "arrays.safetensors")
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder}: the model is damaged ({error})") from error


def is_recogniser(folder: Path) -> bool:
    """Whether `teach` made it. A fault in the folder shows when it is read."""
    with suppress(OSError, ValueError, TypeError):
        return "classes" in json.loads((folder / "model.json").read_text())
    return False
