"""SigLIP's vectors of crops and of words, and those of a user's own network for telling people apart."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
lazy import tokenizers

from oddsight.core.errors import SettingError
from oddsight.networks import runtime
from oddsight.networks.recognisers import Encoders

_SIDE_PX = 224
_IMAGENET_MEAN, _IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def crop_vector(encoders: Encoders, bgr: np.ndarray) -> np.ndarray:
    """It is stretched over the whole square. With half the patches SigLIP no longer sees a backpack."""
    rgb = cv2.resize(bgr[..., ::-1], (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_CUBIC)
    return encoders.crops.loaded.parts["encoder"](rgb[None])[0][0].copy()


def text_vector(encoders: Encoders, text: str) -> np.ndarray:
    network = encoders.texts.loaded
    facts = network.facts
    tokens = _tokenizer(facts["tokenizer"], facts["padding"], facts["length"]).encode(text).ids
    return network.parts["encoder"](np.array([tokens]))[0][0].copy()


@lru_cache(1)
def _tokenizer(description: str, padding: int, length: int) -> tokenizers.Tokenizer:
    """SigLIP was trained on phrases that are padded to the full length."""
    tokenizer = tokenizers.Tokenizer.from_str(description)
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(pad_id=padding, length=length)
    return tokenizer


class ReidNetwork:
    """An ONNX file that takes one RGB picture, scaled as for ImageNet, and gives one vector."""

    def __init__(self, path: Path) -> None:
        self.fingerprint = runtime.fingerprint(str(path))
        try:
            model = runtime.core().read_model(path)
            _, _, height, width = model.input().get_partial_shape()
            self._size = (
                (width.get_length(), height.get_length()) if height.is_static and width.is_static else (128, 256)
            )
            model.reshape([1, 3, *self._size[::-1]])
            self._network = runtime.runner(model, self.fingerprint)
            self.length = len(self.vector(np.zeros((2, 2, 3), np.uint8)))
        except (RuntimeError, ValueError) as error:
            cause = "it is missing, or is not an ONNX network from one RGB picture to one vector"
            raise SettingError(f"search.reid_model: {path}: {cause}") from error

    def vector(self, bgr: np.ndarray) -> np.ndarray:
        pixels = (cv2.resize(bgr, self._size)[..., ::-1] / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        vector = self._network(np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32))[0].ravel()
        return vector / max(np.linalg.norm(vector), 1e-9)
