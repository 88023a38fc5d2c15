"""The backbones of the taught networks: timm's ResNet and VGG, and the 3-D ResNets of ir-CSN (Tran et al. 2019) and
TPN (Yang et al. 2020).

The 3-D layers are named as MMAction2 names them, so its Kinetics checkpoints load.
"""

import json
import pickle
import re
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import timm
import torch
from torch import Tensor, nn

from oddsight.core.errors import SettingError
from oddsight.networks import hub

Weights = dict[str, Tensor]
Form = Literal["slow", "csn", "csn-inflated"]
"""TPN's SlowOnly backbone; ir-CSN; and ir-CSN made from a 2-D network's weights."""
_VIDEO_DEPTHS = {"resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3), "resnet152": (3, 8, 36, 3)}
_PICTURE_ARCHITECTURES = ("resnet18", "resnet34", *_VIDEO_DEPTHS, "vgg11", "vgg13", "vgg16", "vgg19")
_POINT = (1, 1, 1)


class PictureBackbone(nn.Module):
    """A timm network without its classifier, in two parts. Its weights keep timm's names."""

    def __init__(self, architecture: str) -> None:
        super().__init__()
        network: Any = timm.create_model(architecture, num_classes=0)
        self.channels = network.num_features
        if architecture.startswith("vgg"):
            self.features = network.features
            layers = list(network.features)
            last_block = [index for index, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)][-2] + 1
        else:
            for name, layer in network.named_children():
                if name not in ("global_pool", "fc"):
                    self.add_module(name, layer)
            layers = list(self.children())
            last_block = len(layers) - 1
        # In lists, the layers are not registered under a second name.
        self._early, self._late = layers[:last_block], layers[last_block:]
        self.early_channels = next(one for one in self.late.modules() if isinstance(one, nn.Conv2d)).in_channels

    def early(self, pixels: Tensor) -> Tensor:
        return nn.Sequential(*self._early)(pixels)

    @property
    def late(self) -> nn.Module:
        return nn.Sequential(*self._late)

    def load_timm(self, weights: Weights) -> None:
        self.load_state_dict({name: weights[name] for name in self.state_dict()})


def timm_name(name: str) -> str:
    """The name in timm's ResNet of a weight that is named as in MMAction2. Other names stay as they are."""
    name = name.replace("downsample.conv", "downsample.0").replace("downsample.bn", "downsample.1")
    return re.sub(r"conv(\d)\.(conv|bn)", r"\2\1", name)


class ConvNormRelu(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Any,
        stride: Any = 1,
        groups: int = 1,
        *,
        norm: bool = True,
        relu: bool = True,
    ) -> None:
        super().__init__()
        padding: Any = tuple(side // 2 for side in kernel)
        self.conv = nn.Conv3d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.bn = nn.BatchNorm3d(outputs) if norm else nn.Identity()
        self.relu = nn.ReLU() if relu else nn.Identity()

    def forward(self, maps: Tensor) -> Tensor:
        if self.training and maps.shape[2] == 2 and self.conv.kernel_size[0] == 3:
            # On two frames with padding in time, oneDNN's bfloat16 gradients come out as garbage.
            with torch.autocast(maps.device.type, enabled=False):
                return self.relu(self.bn(self.conv(maps.float())))
        return self.relu(self.bn(self.conv(maps)))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, form: Form, stage: int) -> None:
        super().__init__()
        outputs = 4 * width
        strides = (stride if form == "csn" else 1, stride, stride)
        self.conv1 = ConvNormRelu(inputs, width, (3, 1, 1) if form == "slow" and stage >= 2 else _POINT)
        self.conv2: nn.Module
        if form == "csn":
            self.conv2 = nn.Sequential(ConvNormRelu(width, width, (3, 3, 3), strides, groups=width))
        else:
            self.conv2 = ConvNormRelu(width, width, (1, 3, 3), strides)
        self.across_time: nn.Module = nn.Identity()
        if form == "csn-inflated" and stage == 3:
            # A picture network's dense kernel has no channel-separated form, so a separated one follows it.
            self.across_time = nn.Conv3d(width, width, 3, padding=1, groups=width, bias=False)
            nn.init.dirac_(self.across_time.weight, groups=width)
        self.conv3 = ConvNormRelu(width, outputs, _POINT, relu=False)
        same = stride == 1 and inputs == outputs
        self.downsample = nn.Identity() if same else ConvNormRelu(inputs, outputs, _POINT, strides, relu=False)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.downsample(maps) + self.conv3(self.across_time(self.conv2(self.conv1(maps))))).relu()


class VideoBackbone(nn.Module):
    def __init__(self, architecture: str, form: Form) -> None:
        super().__init__()
        self.conv1 = ConvNormRelu(3, 64, (3 if form == "csn" else 1, 7, 7), stride=(1, 2, 2))
        self.pool = nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))
        channels = 64
        for stage, depth in enumerate(_VIDEO_DEPTHS[architecture]):
            blocks = nn.Sequential()
            for index in range(depth):
                width = 64 * 2**stage
                stride = 2 if stage > 0 and index == 0 else 1
                blocks.append(_Bottleneck(channels, width, stride, form, stage))
                channels = 4 * width
            self.add_module(f"layer{stage + 1}", blocks)
        for layer in self.modules():
            if form == "csn" and isinstance(layer, nn.BatchNorm3d):
                layer.eps = 1e-3

    def early(self, pixels: Tensor) -> Tensor:
        maps = self.pool(self.conv1(pixels))
        for stage in (1, 2, 3):
            maps = self.get_submodule(f"layer{stage}")(maps)
        return maps

    @property
    def late(self) -> nn.Module:
        return self.get_submodule("layer4")

    def load_timm(self, weights: Weights) -> None:
        """A kernel that gains time is repeated over it and divided by its length, as in I3D."""
        own = self.state_dict()
        for name in [name for name in own if "across_time" not in name]:
            values = weights[timm_name(name)]
            if own[name].ndim == 5:
                values = values[:, :, None].expand_as(own[name]) / own[name].shape[2]
            own[name] = values
        self.load_state_dict(own)


def read_timm(name: str, for_video: bool) -> tuple[str, Weights]:
    folder = hub.fetch(name)
    known = _VIDEO_DEPTHS if for_video else _PICTURE_ARCHITECTURES
    try:
        architecture = json.loads((folder / "config.json").read_text())["architecture"]
        weights = safetensors.torch.load_file(folder / "model.safetensors")
    except (OSError, ValueError, KeyError, safetensors.SafetensorError) as error:
        raise SettingError(f"--set backbone: {name} is not a timm model with safetensors ({error})") from error
    if architecture not in known:
        raise SettingError(f"--set backbone: {architecture} is not one of {', '.join(known)}")
    return architecture, weights


def read_kinetics(path: Path) -> tuple[str, Weights]:
    """An MMAction2 checkpoint. Only tensors are read from it: it runs no code."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True, mmap=False)
        weights = stored.get("state_dict", stored)
        depth = len({name.split(".")[2] for name in weights if name.startswith("backbone.layer3.")})
        return {6: "resnet50", 23: "resnet101", 36: "resnet152"}[depth], weights
    except (OSError, KeyError, AttributeError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
        cause = str(error).splitlines()[0][:100] if str(error) else "empty"
        raise SettingError(
            f"--set weights: {path} is not an MMAction2 checkpoint of tensors alone ({cause})"
        ) from error
