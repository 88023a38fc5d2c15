"""SigLIP (Zhai et al. 2023) in PyTorch: its picture encoder as a part that can be converted, and its phrases."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import nncf
import numpy as np
import torch
import transformers
from torch import Tensor, nn

from oddsight.networks.calibration import calibration_pictures
from oddsight.networks.conversion import Normalise, Part, Parts, loading, quietly


class _PictureEncoder(nn.Module):
    def __init__(self, model: Any, normalise: Normalise) -> None:
        super().__init__()
        self.model, self.normalise = model, normalise

    def forward(self, rgb: Tensor) -> Tensor:
        return nn.functional.normalize(self.model(self.normalise(rgb)).pooler_output, dim=1)


def siglip(source: Path) -> Parts:
    with quietly(), loading(source, "a SigLIP model") as preprocessing:
        model = transformers.SiglipVisionModel.from_pretrained(source, use_safetensors=True)
    shape = [1, model.config.image_size, model.config.image_size, 3]
    encoder = _PictureEncoder(model.requires_grad_(False), Normalise(preprocessing))
    return Parts({"encoder": Part(encoder, (torch.zeros(shape, dtype=torch.uint8),), [shape], nncf.compress_weights)})


def siglip_crops(source: Path) -> Parts:
    """Wholly in int8, for speed. That is exact enough to rank crops, but not for a threshold."""
    part = siglip(source).parts["encoder"]
    size = part.shapes[0][1:3]
    # A person's crop is small, and is enlarged.
    crops = [cv2.resize(one[:128, :64], size, interpolation=cv2.INTER_CUBIC)[None] for one in calibration_pictures()]
    return Parts({"encoder": replace(part, shrink=partial(_in_int8, crops))})


def _in_int8(inputs: list[np.ndarray], encoder: Any) -> Any:
    smoothing = nncf.AdvancedSmoothQuantParameters(matmul=0.5)
    return nncf.quantize(
        encoder,
        nncf.Dataset(inputs),
        subset_size=len(inputs),
        model_type=nncf.ModelType.TRANSFORMER,
        advanced_parameters=nncf.AdvancedQuantizationParameters(smooth_quant_alphas=smoothing),
    )


class _TextEncoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.normalize(self.model(tokens).pooler_output, dim=1)


def siglip_texts(source: Path) -> Parts:
    with quietly(), loading(source, "a SigLIP model"):
        model = transformers.SiglipTextModel.from_pretrained(source, use_safetensors=True)
        padding = transformers.PreTrainedTokenizerFast.from_pretrained(source).pad_token_id
    shape = [1, model.config.max_position_embeddings]
    part = Part(
        _TextEncoder(model.requires_grad_(False)),
        (torch.ones(shape, dtype=torch.long),),
        [shape],
        nncf.compress_weights,
    )
    facts = {"tokenizer": (source / "tokenizer.json").read_text("utf-8"), "padding": padding, "length": shape[1]}
    return Parts({"encoder": part}, facts)


def embedded(source: Path, phrases: list[str]) -> np.ndarray:
    """Scaled so that their product with a picture's embedding is a logit."""
    with quietly(), loading(source, "a SigLIP model"):
        model = transformers.SiglipModel.from_pretrained(source, use_safetensors=True).eval()
        tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(source)
        # It was trained on phrases that are padded to the full length, with no attention mask.
        length = model.config.text_config.max_position_embeddings
        tokens = tokenizer(phrases, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
        texts = model.get_text_features(tokens["input_ids"]).pooler_output
        return (model.logit_scale.exp() * nn.functional.normalize(texts, dim=1)).numpy()
