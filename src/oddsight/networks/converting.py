"""What the conversions of transformers models to OpenVINO share. Importing this loads PyTorch."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openvino
import torch
import transformers
from torch import Tensor, nn

from oddsight.core.errors import SettingError

_IMAGENET_MEAN, _IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


@contextmanager
def quietly() -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        yield


@contextmanager
def loading(source: Path, what: str) -> Iterator[dict[str, Any]]:
    """Give the model's preprocessing settings, and turn a failure to load it into a message."""
    try:
        yield json.loads((source / "preprocessor_config.json").read_text())
    except (OSError, ValueError, ImportError) as error:
        raise SettingError(f"{source}: not {what} ({str(error).strip().splitlines()[0]})") from error


def traced(module: nn.Module, example: tuple[Tensor, ...], shapes: list[list[int]]) -> Any:
    return openvino.convert_model(module.eval(), example_input=example, input=shapes)


class Normalise(nn.Module):
    """RGB bytes of shape (pictures, height, width, 3) to a network's input."""

    def __init__(self, preprocessing: dict[str, Any]) -> None:
        super().__init__()
        scaled = preprocessing.get("do_normalize", True)
        self.mean = 255 * torch.tensor(preprocessing.get("image_mean", _IMAGENET_MEAN) if scaled else [0.0] * 3)
        self.std = 255 * torch.tensor(preprocessing.get("image_std", _IMAGENET_STD) if scaled else [1.0] * 3)

    def forward(self, rgb: Tensor) -> Tensor:
        return (rgb.permute(0, 3, 1, 2).float() - self.mean[:, None, None]) / self.std[:, None, None]
