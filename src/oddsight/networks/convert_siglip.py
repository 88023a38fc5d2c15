"""SigLIP (Zhai et al. 2023) in PyTorch: its picture encoder as a part that can be converted, and its phrases."""

from pathlib import Path
from typing import Any

import nncf
import numpy as np
import torch
import transformers
from torch import Tensor, nn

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
