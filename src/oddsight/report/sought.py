"""What a scan looked for and what it did not, in words. No event means little without that."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from oddsight.core.findings import SELECTABLE_KINDS
from oddsight.pipeline.footage import ReadOptions
from oddsight.workflows.scan_cameras import CameraScan

_RULES = "breaches of zones and lines"
_WORDS = {
    "fire": "fire",
    "firearm": "firearms",
    "fight": "fights",
    "fall": "falls",
    "smoke": "smoke",
    "collision": "collisions",
    "object-removed": "objects taken",
    "object-left": "objects left",
}


@dataclass(frozen=True)
class Sought:
    looked_for: list[str]
    left_out: list[str]
    """Each with why."""
    recognised_all: bool


def sought(cameras: list[CameraScan], reading: ReadOptions) -> Sought:
    found, lacking = Counter[str](), defaultdict[tuple[str, str], list[str]](list)
    for camera in cameras:
        has_video = any(clip.video for clip in camera.clips)
        config = reading.recognition_for(camera.name) if has_video else None
        if config:
            found.update(_WORDS[kind] for kind in config.built_in)
            found.update(f"\u201c{phrase.text}\u201d" for phrase in config.phrases)
            found.update({name for model in config.taught for name in model.anomalous})
        entry = reading.site.site.cameras.get(camera.name) if reading.site else None
        found.update([_RULES] * bool(entry and entry.rules()))
        if missing := [_WORDS[kind] for kind in SELECTABLE_KINDS if not (config and kind in config.built_in)]:
            cause = "recognition was switched off" if config is None else "the site file leaves that out"
            lacking[", ".join(missing), cause if has_video else "a track file has no pictures"].append(camera.name)

    def at(count: int) -> str:
        return "" if count == len(cameras) else f" at {count} of the cameras"

    left_out = [f"{kinds}{at(len(names))}, since {cause}" for (kinds, cause), names in lacking.items()]
    if not found[_RULES]:
        left_out.append(f"{_RULES}, since no site file draws any")
    looked_for = ["unusual movement", *(f"{text}{at(count)}" for text, count in found.items())]
    return Sought(looked_for, left_out, recognised_all=not lacking)
