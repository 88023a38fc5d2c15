"""The options that every verb has for reading its inputs."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, get_args

from oddsight.core.errors import InputError
from oddsight.core.settings import Privacy
from oddsight.formats.start_times import zone_named
from oddsight.formats.track_columns import TableOptions
from oddsight.networks.detectors import DEFAULT_DETECTOR, Detector
from oddsight.networks.pose_estimators import PoseEstimator, default_pose_model
from oddsight.pipeline.footage import Reading
from oddsight.pipeline.tracking import Networks

AnyPath = str | os.PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


class TableChoices(TypedDict, total=False):
    columns: dict[str, str] | None
    fps: float | None
    time_format: str | None
    timezone: str | None


class ReadingChoices(TableChoices, total=False):
    site: AnyPath | None
    camera: str | None
    detector: AnyPath | None
    pose: AnyPath | bool
    """A pose model; True for the default one if it is present; False for none."""


def path_list(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths or ()]


def table_options(choices: TableChoices, site_zone: str | None = None) -> TableOptions:
    if unknown := set(choices) - set(ReadingChoices.__annotations__):
        raise TypeError(f"unknown option {', '.join(sorted(unknown))}")
    zone = zone_named(choices.get("timezone") or site_zone)
    return TableOptions(zone, choices.get("columns") or {}, choices.get("fps"), choices.get("time_format"))


def reading_from(choices: ReadingChoices, causal: bool = False) -> Reading:
    site = None
    if site_path := choices.get("site"):
        from oddsight.formats.site_file import read_site  # Pydantic takes a while to import.

        site = read_site(Path(site_path))
    pose, advice = choices.get("pose", True), None
    if pose is True and not (pose := default_pose_model()).is_file():
        advice = f"No pose model, so people are followed by their boxes. To add one run `make pose`, which gets {pose}"
        pose = False
    detector = Detector(os.fspath(choices.get("detector") or DEFAULT_DETECTOR))
    networks = Networks(detector, None if isinstance(pose, bool) else PoseEstimator(os.fspath(pose)))
    tables = table_options(choices, site.site.timezone if site else None)
    return Reading(tables, networks, choices.get("camera"), site, causal, advice)


def output_path(output: AnyPath, inputs: list[Path], *, folder: bool) -> Path:
    """Refuse, before any long work, a place that cannot take the result."""
    path = Path(output)
    if path.exists() and path.is_dir() != folder:
        raise InputError(f"{path}: the output must be a {'folder' if folder else 'file'}, but this is not one")
    if not folder and path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{path}: the output would replace an input")
    nearest = next(place for place in [path.absolute(), *path.absolute().parents][not folder :] if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{path}: cannot write in {nearest}")
    return path


def checked_privacy(privacy: Privacy) -> Privacy:
    if privacy not in get_args(Privacy):
        raise InputError(f"--privacy must be one of {', '.join(get_args(Privacy))}")
    return privacy
