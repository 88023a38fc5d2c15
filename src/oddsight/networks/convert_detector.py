"""A transformers detector as parts that can be converted."""

import json
import re
from pathlib import Path
from typing import Any

import nncf
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from oddsight.networks.calibration import calibration_pictures
from oddsight.networks.conversion import Normalise, Part, Parts, loading, quietly

_DECODER_LAYERS = 4
_DEFAULT_INPUT_SIZE = (608, 1056)
"""The height and width for a network that takes any size."""
_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


def detector(source: Path) -> Parts:
    with quietly():
        with loading(source, "a transformers object detector") as preprocessing:
            model = load_model(source).eval()
        config, size = model.config, preprocessing.get("size")
        fixed_size = (size["height"], size["width"]) if isinstance(size, dict) and "height" in size else None
        input_size = fixed_size or _DEFAULT_INPUT_SIZE
        incremental = config.model_type == "detr" and config.position_embedding_type == "sine" and not config.dilation
        if incremental:
            parts = _detr(model, Normalise(preprocessing))
        else:
            example = torch.zeros(1, *input_size, 3, dtype=torch.uint8)
            parts = {"whole": Part(_WholeDetector(model, Normalise(preprocessing)), (example,), [list(example.shape)])}
    class_names = [config.id2label.get(index, "") for index in range(max(config.id2label) + 1)]
    facts = {"class_names": class_names, "keep_shape": fixed_size is None, "size": input_size[::-1]}
    if incremental:
        facts["stages"] = config.encoder_layers + 1
    return Parts(parts, facts)


def load_model(source: Path) -> Any:
    stated = json.loads((source / "config.json").read_text())
    depths = _RESNET_DEPTHS.get(stated.get("backbone"))
    if stated.get("model_type") != "detr" or not depths or stated.get("backbone_config") or stated.get("dilation"):
        return transformers.AutoModelForObjectDetection.from_pretrained(source, use_safetensors=True)
    # The published DETR names its ResNet as timm does. transformers has the same network, which needs no torchvision.
    backbone = transformers.ResNetConfig(depths=depths, out_features=["stage4"])
    config = transformers.DetrConfig.from_pretrained(source, backbone_config=backbone)
    weights = {_without_timm(name): value for name, value in load_file(source / "model.safetensors").items()}
    model, report = transformers.DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"{len(report['missing_keys'])} weights are missing")
    return model


def _without_timm(name: str) -> str:
    """A weight's name in timm's ResNet to its name in that of transformers."""
    if "backbone" not in name:
        return name
    parts = {"conv": "convolution", "bn": "normalization"}
    name = re.sub(r"model\.(conv|bn)1\.", lambda m: f"model.embedder.embedder.{parts[m[1]]}.", name)
    name = re.sub(r"layer(\d)\.(\d+)\.", lambda m: f"encoder.stages.{int(m[1]) - 1}.layers.{m[2]}.", name)
    name = re.sub(r"\.(conv|bn)(\d)\.", lambda m: f".layer.{int(m[2]) - 1}.{parts[m[1]]}.", name)
    return name.replace("downsample.0", "shortcut.convolution").replace("downsample.1", "shortcut.normalization")


def _detr(model: Any, normalise: Normalise) -> dict[str, Part]:
    width, stages = model.config.d_model, model.config.encoder_layers + 1
    example = tuple(torch.zeros(*shape, width) for shape in [(1, 8), (1, 8), (stages, 24), (1, 24)])
    picture = torch.zeros(1, 256, 320, 3, dtype=torch.uint8)
    # Only the backbone goes to int8. An int8 transformer loses a third of the people who lie on the floor.
    return {
        "backbone": Part(_DetrBackbone(model, normalise), (picture,), [[1, -1, -1, 3]], _in_int8),
        "transformer": Part(_DetrTransformer(model), example, [[len(tensor), -1, width] for tensor in example]),
    }


def _in_int8(backbone: Any) -> Any:
    pictures = [picture[None] for picture in calibration_pictures()]
    return nncf.quantize(
        backbone, nncf.Dataset(pictures), subset_size=len(pictures), preset=nncf.QuantizationPreset.MIXED
    )


class _WholeDetector(nn.Module):
    def __init__(self, model: Any, normalise: nn.Module) -> None:
        super().__init__()
        self.model, self.normalise = model, normalise

    def forward(self, bgr: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(pixel_values=self.normalise(bgr.flip(3)))
        return output.logits, output.pred_boxes


class _DetrBackbone(nn.Module):
    def __init__(self, model: Any, normalise: Normalise) -> None:
        super().__init__()
        self.resnet, self.projection = model.model.backbone.model, model.model.input_projection
        # Reversing the first layer's input channels is free, while reversing the picture's is not.
        self.mean, self.std = nn.Buffer(normalise.mean), nn.Buffer(normalise.std)
        first = next(layer for layer in self.resnet.modules() if isinstance(layer, nn.Conv2d))
        first.weight.copy_(first.weight.flip(1))

    def forward(self, bgr: Tensor) -> Tensor:
        pixels = (bgr.permute(0, 3, 1, 2).float() - self.mean.flip(0)[:, None, None]) / self.std.flip(0)[:, None, None]
        return self.projection(self.resnet(pixels).feature_maps[-1]).permute(0, 2, 3, 1)


class _DetrTransformer(nn.Module):
    """DETR's encoder and decoder, where only `tokens` are updated and `kept` holds the others at every layer."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, positions: Tensor, kept: Tensor, kept_positions: Tensor) -> tuple[Tensor, ...]:
        detr, config = self.model.model, self.model.config
        all_positions = torch.cat([positions, kept_positions], dim=1)
        stages = [tokens]
        for depth, layer in enumerate(detr.encoder.layers):
            scene = torch.cat([tokens, kept[depth : depth + 1]], dim=1)
            attended = _attend(
                layer.self_attn, config.encoder_attention_heads, tokens + positions, scene, all_positions
            )
            tokens = layer.self_attn_layer_norm(tokens + attended)
            tokens = layer.final_layer_norm(tokens + layer.mlp(tokens))
            stages.append(tokens)
        scene = torch.cat([tokens, kept[-1:]], dim=1)
        anchors, heads = detr.query_position_embeddings.weight[None], config.decoder_attention_heads
        queries = torch.zeros_like(anchors)
        # DETR trains its heads on every decoder layer. The last ones mostly remove duplicates, which we do anyway.
        for layer in detr.decoder.layers[:_DECODER_LAYERS]:
            attended = _attend(layer.self_attn, heads, queries + anchors, queries, anchors)
            queries = layer.self_attn_layer_norm(queries + attended)
            attended = _attend(layer.encoder_attn, heads, queries + anchors, scene, all_positions)
            queries = layer.encoder_attn_layer_norm(queries + attended)
            queries = layer.final_layer_norm(queries + layer.mlp(queries))
        queries = detr.decoder.layernorm(queries)
        # The boxes' sigmoid is left to the caller: in bfloat16 its result would move in steps of three pixels.
        return self.model.class_labels_classifier(queries), self.model.bbox_predictor(queries), torch.cat(stages)


def _attend(attention: Any, heads: int, queries: Tensor, values: Tensor, positions: Tensor) -> Tensor:
    width = attention.q_proj.out_features
    projected = attention.q_proj(queries), attention.k_proj(values + positions), attention.v_proj(values)
    query, key, value = (part.reshape(1, -1, heads, width // heads).transpose(1, 2) for part in projected)
    mixed = nn.functional.scaled_dot_product_attention(query, key, value)
    return attention.o_proj(mixed.transpose(1, 2).reshape(1, -1, width))
