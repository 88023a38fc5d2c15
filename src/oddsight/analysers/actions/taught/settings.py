"""The settings of `teach`: those that users give with `--set`, and its tuned constants.

docs/recognition.md explains the former.
"""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from oddsight.core.errors import SettingError
from oddsight.formats.examples import class_name
from oddsight.learning.holdout import BlockEnds
from oddsight.learning.settings import Settings
from oddsight.networks.catalogue import DEEP_BACKBONE, FAST_BACKBONE

_DI_MAIO_2024 = {"frames": 8, "span_s": 2.13}
_POIRIER_2023 = {"frames": 20, "span_s": 2.0, "size_px": 112}
_INFLATED = {"augment": 0, "size_px": 112, "backbone": DEEP_BACKBONE.name, "motion_features": True}
METHODS: dict[str, dict[str, Any]] = {
    "xclip": _DI_MAIO_2024 | {"augment": 0},
    "ircsn": _DI_MAIO_2024 | _INFLATED,
    "tpn": _DI_MAIO_2024 | _INFLATED | {"width": 256},
    "cgru": _POIRIER_2023 | {"augment": 0, "backbone": FAST_BACKBONE.name, "width": 128, "motion_features": True},
    "c3d": _POIRIER_2023 | {"width": 16},
    "owlvit": {"size_px": 576},
}
"""Each method's own defaults."""
_ONLY_FOR = {
    "temporal": ("cgru",),
    "backbone": ("ircsn", "tpn", "cgru"),
    "motion_features": ("ircsn", "tpn", "cgru"),
    "width": ("tpn", "cgru", "c3d"),
    "steps": ("ircsn", "tpn", "cgru", "c3d", "owlvit"),
}
_FOR_OWLVIT = ("size_px", "steps", "normal", "priority")
AT_USE = ("parallel", "overlap", "objects", "normal", "priority")
"""These may change without teaching again."""
_Names = Annotated[
    list[str],
    BeforeValidator(lambda names: list(map(class_name, names.split("+") if isinstance(names, str) else names))),
]
_SOUNDS_NORMAL = re.compile(r"normal|nothing|none|background|other|neg(ative)?|adl|no[nt]?-.*|no(n|t)?(fi|fall|viol).*")


class Teaching(Settings):
    frames: int = Field(default=8, ge=2, le=64)
    size_px: int = Field(default=224, ge=64, le=768)
    span_s: float = Field(default=2.0, ge=0.3, le=10)
    sampling: Literal["window", "overlap", "video", "dynamic-window"] = "overlap"
    crop: Literal["motion", "person", "scene"] = "motion"
    input: Literal["rgb", "boxes", "masked", "skeletons", "difference", "flow", "dino"] = "rgb"
    background: bool = True
    backbone: str = ""
    weights: str = ""
    motion_features: bool = False
    """A model folder that does not state this was taught without them."""
    temporal: Literal["gru", "lstm", "convlstm"] = "gru"
    width: int = Field(default=128, ge=4, le=2048)
    steps: int = Field(default=200, ge=1, le=1_000_000)
    augment: int = Field(default=1, ge=0, le=20)
    balance: bool = True
    binary: bool = False
    normal: _Names = Field(default_factory=list)
    priority: _Names = Field(default_factory=list)
    parallel: Literal["off", "miss-nothing", "few-false-alarms"] = "off"
    overlap: Literal["iou", "diou"] = "iou"
    objects: str = ""

    @property
    def needs_people(self) -> bool:
        return self.crop == "person" or self.input in ("boxes", "masked", "skeletons")

    def normal_among(self, classes: list[str]) -> list[str]:
        for key in ("normal", "priority"):
            if unknown := set(getattr(self, key)) - set(classes):
                raise SettingError(f"--set {key}: {min(unknown)} is not one of {', '.join(classes)}")
        return self.normal or [name for name in classes if _SOUNDS_NORMAL.fullmatch(name)]


@dataclass(frozen=True)
class TeachingTuning:
    """Each value was chosen by judgement."""

    # Examples
    holdout: BlockEnds = field(default=BlockEnds(0.2, blocks=3))
    """Of each class's files in the order of their names, since clips that are cut from one video are named alike."""
    most_windows: int = 8
    """Of each clip."""
    most_people: int = 4
    """With `crop=person`, this many of the most active people are classified."""
    person_context_ratios: tuple[float, float] = (1.5, 1.2)
    """A person's crop is this many times as wide and as tall as their box."""
    flow_levels_per_side: float = 1600
    """With `input=flow`, a motion of the picture's whole side between two frames is this many grey levels."""

    # Augmentation
    most_rotation_degrees: float = 30
    zoom_ratios: tuple[float, float] = (1, 1.2)
    brightness_ratios: tuple[float, float] = (0.75, 1.25)
    tint_ratios: tuple[float, float] = (0.93, 1.07)
    """The range of the factor on each colour."""
    noisy_share: float = 0.5
    most_noise_levels: float = 3
    """The largest standard deviation of the noise, in grey levels."""

    # Training
    linear_total_weight: float = 400
    """The examples of a linear head weigh this much in all, so that a few clips still give a confident head."""
    batch: int = 8
    learning_rate: float = 1e-3
    backbone_rate_factor: float = 0.1
    """Pretrained layers learn at this share of the rate."""
    weight_decay: float = 1e-4
    mlp_dropout: float = 0.2
    """In the classifier of `cgru` and `c3d`."""
    linear_dropout: float = 0.5
    """In the classifier of `ircsn` and `tpn`."""
    motion_logit_scale: float = 0.05
    """Their thousands of motion features move together, so the layer that reads them must learn slowly."""

    # Fine-tuning the object detector
    detector_learning_rate: float = 3e-4
    box_loss_weight: float = 3.0
    """The weight of the boxes' error, beside that of the classes."""
    matching_overlap_weight: float = 2
    """The weight of overlap beside a cell's chance, when true boxes are matched to cells."""


TEACHING = TeachingTuning()


def teaching(method: str, given: dict[str, Any]) -> Teaching:
    if method not in METHODS:
        raise SettingError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    defaults = METHODS[method]
    if given.get("weights"):
        defaults = defaults | {"size_px": 224}  # The size that Kinetics checkpoints were trained at.
    settings = Teaching.parse(defaults | given)
    if method == "xclip" and (settings.size_px, settings.frames) != (224, 8):
        raise SettingError("--set: xclip takes 8 frames of 224 pixels")
    if settings.weights and method not in ("ircsn", "tpn"):
        raise SettingError("--set weights: Kinetics weights are for ircsn and tpn")
    return settings


def refuse_unused_settings(method: str, given: dict[str, Any]) -> None:
    if given.get("weights") and "motion_features" in given:
        raise SettingError("--set motion_features would have no effect: Kinetics weights know motion already")
    for name in given:
        if method not in _ONLY_FOR.get(name, [method]) or (method == "owlvit" and name not in _FOR_OWLVIT):
            raise SettingError(f"--set {name} would have no effect: {method} does not use it")
