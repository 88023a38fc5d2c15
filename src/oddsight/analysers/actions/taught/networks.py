"""The taught networks. Each is a frozen `trunk`, whose output is cached, and a trained `top`.

Model folders store the weights by the names of these layers.
"""

import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from oddsight.analysers.actions.taught import backbones
from oddsight.analysers.actions.taught.backbones import ConvNormRelu, Form, PictureBackbone, VideoBackbone
from oddsight.analysers.actions.taught.motion_features import MotionFeatures
from oddsight.analysers.actions.taught.settings import TEACHING, Teaching
from oddsight.core.errors import SettingError
from oddsight.formats.model_folder import read_model
from oddsight.learning.training import load_weights
from oddsight.networks.conversion import Normalise, Part, Parts

_POINT, _TIME = (1, 1, 1), (3, 1, 1)


class ClipNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.normalise = Normalise({})

    def trunk(self, rgb: Tensor) -> Tensor:
        """One clip, to maps of shape (time, channels, height, width)."""
        return self.normalise(rgb)

    def top(self, maps: Tensor) -> Tensor:
        """The maps of a batch of clips, to logits."""
        raise NotImplementedError

    def forward(self, rgb: Tensor) -> Tensor:
        return self.top(self.trunk(rgb)[None])[0]

    def train(self, mode: bool = True) -> Any:
        # A few clips are too few to renew a backbone's batch statistics.
        super().train(mode)
        getattr(self, "backbone", nn.Identity()).eval()
        return self


def _classifier(inputs: int, width: int, classes: int) -> nn.Sequential:
    """Three hidden layers, as Poirier 2023 found best."""
    layers = nn.Sequential()
    for size in (inputs, width, width):
        layers.extend([nn.Dropout(TEACHING.mlp_dropout), nn.Linear(size, width), nn.ReLU()])
    return layers.append(nn.Linear(width, classes))


def _recurrent(inputs: int, settings: Teaching) -> nn.Module:
    return {"gru": nn.GRU, "lstm": nn.LSTM, "convlstm": _ConvLstm}[settings.temporal](inputs, settings.width)


class Cgru(ClipNetwork):
    """A picture network on each frame, with its last block fine-tuned, then a recurrent layer and an MLP."""

    def __init__(self, architecture: str, settings: Teaching, classes: int) -> None:
        super().__init__()
        self._keeps_maps = settings.temporal == "convlstm"
        self.backbone = PictureBackbone(architecture)
        self.backbone.requires_grad_(False)
        self.backbone.late.requires_grad_(True)
        self.level = nn.LayerNorm(self.backbone.channels)
        self.temporal = _recurrent(self.backbone.channels, settings)
        self.classifier = _classifier(settings.width, settings.width, classes)

    def trunk(self, rgb: Tensor) -> Tensor:
        return self.backbone.early(self.normalise(rgb))

    def top(self, maps: Tensor) -> Tensor:
        late = self.backbone.late(maps.flatten(0, 1)).unflatten(0, maps.shape[:2]).transpose(0, 1)
        if self._keeps_maps:
            steps = self.level(late.movedim(2, -1)).movedim(-1, 2)
        else:
            steps = self.level(late.mean(dim=(3, 4)))
        return self.classifier(self.temporal(steps)[0].mean(dim=0))


class MotionCgru(ClipNetwork):
    """As `Cgru`, but all of the picture network is frozen, and motion features take the place of its last block."""

    def __init__(self, architecture: str, settings: Teaching, classes: int) -> None:
        super().__init__()
        self.backbone = PictureBackbone(architecture).requires_grad_(False)
        self.motion = MotionFeatures(self.backbone.early_channels, keeps_maps=settings.temporal == "convlstm")
        self.temporal = _recurrent(self.motion.channels, settings)
        self.classifier = _classifier(settings.width, settings.width, classes)

    def trunk(self, rgb: Tensor) -> Tensor:
        return self.backbone.early(self.normalise(rgb))

    def top(self, maps: Tensor) -> Tensor:
        return self.classifier(self.temporal(self.motion(maps).transpose(0, 1))[0].mean(dim=0))


class _ConvLstm(nn.Module):
    """Shi et al. 2015."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.from_input, self.from_state = nn.Conv2d(channels, 4 * width, 1), nn.Conv2d(width, 4 * width, 3, padding=1)

    def forward(self, steps: Tensor) -> tuple[Tensor]:
        from_inputs = self.from_input(steps.flatten(0, 1)).unflatten(0, steps.shape[:2])
        state = cell = torch.zeros_like(from_inputs[0].chunk(4, dim=1)[0])
        outputs = []
        for from_input in from_inputs:
            input_gate, forget_gate, output_gate, candidate = (from_input + self.from_state(state)).chunk(4, dim=1)
            cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
            state = output_gate.sigmoid() * cell.tanh()
            outputs.append(state.mean(dim=(2, 3)))
        return (torch.stack(outputs),)


class C3d(ClipNetwork):
    """Tran et al. 2015, trained from scratch. Theirs has a `width` of 64."""

    def __init__(self, architecture: str, settings: Teaching, classes: int) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        inputs = 3
        for stage, (factor, depth) in enumerate(((1, 1), (2, 1), (4, 2), (8, 2), (8, 2))):
            for _ in range(depth):
                outputs = factor * settings.width
                self.layers.append(ConvNormRelu(inputs, outputs, (3, 3, 3)))
                inputs = outputs
            # Each stage after the first halves the frames, while there are two left.
            halves_time = stage > 0 and settings.frames >= 2**stage
            self.layers.append(nn.MaxPool3d((2 if halves_time else 1, 2, 2)))
        self.classifier = _classifier(inputs, inputs, classes)

    def top(self, maps: Tensor) -> Tensor:
        return self.classifier(self.layers(maps.transpose(1, 2)).mean(dim=(2, 3, 4)))


class _Pyramid(nn.Module):
    """TPN's neck: two depths brought to one shape and tempo, then fused top-down and bottom-up."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def named(**parts: nn.Module) -> nn.ModuleDict:
            return nn.ModuleDict(parts)

        def fusion() -> nn.ModuleDict:
            levels = nn.ModuleList(named(conv=ConvNormRelu(width, width, _POINT, groups=32)) for _ in range(2))
            return named(downsamples=levels, fusion_conv=ConvNormRelu(2 * width, 2 * width, _POINT))

        self.spatial_modulation: Any = named(
            spatial_modulation=nn.Sequential(nn.Sequential(ConvNormRelu(1024, 2 * width, (1, 3, 3), (1, 2, 2))))
        )
        self.temporal_modulation_ops: Any = nn.ModuleList(
            named(conv=ConvNormRelu(inputs, width, _TIME, groups=32, norm=False, relu=False))
            for inputs in (2 * width, 2048)
        )
        self.downsample_ops: Any = nn.ModuleList(
            [named(conv=ConvNormRelu(width, width, _TIME, norm=False, relu=False))]
        )
        self.level_fusion_1, self.level_fusion_2 = fusion(), fusion()
        self.pyramid_fusion = ConvNormRelu(4 * width, 2 * width, _POINT)

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        shallow = self.spatial_modulation.spatial_modulation(shallow)
        levels = zip(self.temporal_modulation_ops, (shallow, deep), strict=True)
        low, high = (step.conv(maps).amax(dim=2, keepdim=True) for step, maps in levels)
        low = low + high
        down = self._fused(self.level_fusion_1, low, high)
        up = self._fused(self.level_fusion_2, low, high + self.downsample_ops[0].conv(low))
        return self.pyramid_fusion(torch.cat([down, up], dim=1))

    @staticmethod
    def _fused(fusion: Any, *levels: Tensor) -> Tensor:
        return fusion.fusion_conv(torch.cat([fusion.downsamples[at].conv(maps) for at, maps in enumerate(levels)], 1))


class VideoResNet(ClipNetwork):
    """With Kinetics weights only the last layer learns. Inflated from a picture network, the temporal layers do too."""

    def __init__(self, architecture: str, settings: Teaching, classes: int, pyramid: bool) -> None:
        super().__init__()
        self._frozen = bool(settings.weights)
        # The pyramid's convolutions have 32 groups.
        width = 1024 if self._frozen else 32 * math.ceil(settings.width / 32)
        csn_form: Form = "csn" if self._frozen else "csn-inflated"
        self.backbone = VideoBackbone(architecture, "slow" if pyramid else csn_form)
        self.neck = _Pyramid(width).requires_grad_(not self._frozen) if pyramid else None
        self.backbone.requires_grad_(False)
        if not self._frozen:
            for layer in self.backbone.late.modules():
                if isinstance(layer, nn.Conv3d) and layer.kernel_size[0] > 1:
                    layer.requires_grad_(True)
        channels = 2 * width if pyramid else 2048
        self.classifier = nn.Sequential(
            nn.LayerNorm(channels), nn.Dropout(TEACHING.linear_dropout), nn.Linear(channels, classes)
        )
        self.motion = MotionFeatures(1024) if settings.motion_features and not self._frozen else None
        if self.motion:
            self.motion_classifier = nn.Linear(self.motion.channels, classes, bias=False)
            nn.init.zeros_(self.motion_classifier.weight)

    def _late(self, maps: Tensor) -> Tensor:
        deep = self.backbone.late(maps)
        return self.neck(maps, deep) if self.neck else deep

    def trunk(self, rgb: Tensor) -> Tensor:
        maps = self.backbone.early(self.normalise(rgb).transpose(0, 1)[None])
        return (self._late(maps) if self._frozen else maps)[0].transpose(0, 1)

    def top(self, maps: Tensor) -> Tensor:
        deep = maps.transpose(1, 2) if self._frozen else self._late(maps.transpose(1, 2))
        logits = self.classifier(deep.mean(dim=(2, 3, 4)))
        if self.motion:
            logits = logits + TEACHING.motion_logit_scale * self.motion_classifier(self.motion(maps).mean(dim=1))
        return logits


def _built(method: str, architecture: str, settings: Teaching, classes: int) -> Any:
    if method in ("ircsn", "tpn"):
        return VideoResNet(architecture, settings, classes, pyramid=method == "tpn").eval()
    if method == "c3d":
        return C3d(architecture, settings, classes).eval()
    return (MotionCgru if settings.motion_features else Cgru)(architecture, settings, classes).eval()


def untaught(method: str, settings: Teaching, classes: int) -> tuple[ClipNetwork, str]:
    """With its pretrained weights, and the name of its backbone's architecture."""
    if method == "c3d":
        return _built(method, "", settings, classes), ""
    if settings.weights:
        architecture, weights = backbones.read_kinetics(Path(settings.weights))
    else:
        architecture, weights = backbones.read_timm(settings.backbone, for_video=method != "cgru")
    network = _built(method, architecture, settings, classes)
    try:
        if settings.weights:
            own = network.state_dict()
            wanted = [name for name in own if name.startswith(("backbone", "neck")) and "num_batches" not in name]
            network.load_state_dict(own | {name: weights[name] for name in wanted})
        else:
            network.backbone.load_timm(weights)
    except (KeyError, RuntimeError) as error:
        source = settings.weights or settings.backbone
        raise SettingError(f"{source}: its weights do not fit {method} ({str(error)[:100]})") from error
    return network, architecture


def restored(folder: Path) -> tuple[ClipNetwork, Teaching]:
    facts, arrays = read_model(folder)
    settings = Teaching.parse(facts["settings"])
    network = _built(facts["method"], facts["architecture"], settings, len(facts["classes"]))
    if facts["method"] == "cgru":
        # Folders from release 0.2 name a ResNet's weights as MMAction2 does.
        arrays = {backbones.timm_name(name): values for name, values in arrays.items()}
    load_weights(network, "", arrays)
    return network.requires_grad_(False), settings


def taught(folder: Path) -> Parts:
    network, settings = restored(folder)
    example = torch.zeros(settings.frames, settings.size_px, settings.size_px, 3, dtype=torch.uint8)
    return Parts({"network": Part(network, (example,), [list(example.shape)])})
