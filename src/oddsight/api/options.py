"""The options that every verb has for reading its inputs."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, TypeVar, get_args
from zoneinfo import ZoneInfo

import polars as pl

from oddsight.core.errors import InputError, OddsightError, SettingError
from oddsight.core.settings import Device
from oddsight.formats.atomic import cache_folder
from oddsight.formats.start_times import zone_named
from oddsight.formats.track_columns import TableOptions
from oddsight.formats.track_files import StoredClip
from oddsight.learning.device import training_on
from oddsight.networks.detectors import DEFAULT_DETECTOR, Detector
from oddsight.networks.pose_estimators import PoseEstimator, default_pose_model
from oddsight.networks.recognisers import Encoders
from oddsight.pipeline.footage import Reading
from oddsight.pipeline.perceiving import Networks
from oddsight.pipeline.workers import Cluster, Workers

T = TypeVar("T")
AnyPath = str | os.PathLike[str]
Paths = AnyPath | pl.DataFrame | Iterable[AnyPath | pl.DataFrame]


class TableChoices(TypedDict, total=False):
    columns: dict[str, str] | None
    fps: float | None
    time_format: str | None
    timezone: str | None


class NetworkChoices(TypedDict, total=False):
    detector: AnyPath | None
    pose: AnyPath | bool
    """A pose model; True for the default one if it is present; False for none."""
    device: Device


class ReadingChoices(TableChoices, NetworkChoices, total=False):
    site: AnyPath | None
    camera: str | None
    cluster: str | None
    """The address of a Dask scheduler."""
    since: datetime | str | None
    until: datetime | str | None
    """These two choose among the tracks that `watch` has stored."""


def path_list(paths: Paths | None) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike | pl.DataFrame) else paths or ()
    return [_as_file(one) if isinstance(one, pl.DataFrame) else Path(one) for one in given]


def _as_file(tracks: pl.DataFrame) -> Path:
    """So that a table is checked as any track file is. The file lasts as long as the table."""
    folder = tempfile.TemporaryDirectory(dir=cache_folder("scratch"))
    weakref.finalize(tracks, folder.cleanup)
    tracks.write_parquet(path := Path(folder.name, "tracks.parquet"))
    return path


def _require_known(choices: Any) -> None:
    if unknown := set(choices) - set(ReadingChoices.__annotations__):
        raise TypeError(f"unknown option {', '.join(sorted(unknown))}")


def table_options(choices: TableChoices, site_zone: str | None = None) -> TableOptions:
    _require_known(choices)
    zone = zone_named(choices.get("timezone") or site_zone)
    return TableOptions(zone, choices.get("columns") or {}, choices.get("fps"), choices.get("time_format"))


def networks_from(choices: NetworkChoices) -> Networks:
    _require_known(choices)
    device, pose = _device(checked(choices.get("device", "cpu"), Device, "--device")), choices.get("pose", True)
    if pose is True:
        pose = default_pose_model() if default_pose_model().is_file() else False
    detector = Detector(os.fspath(choices.get("detector") or DEFAULT_DETECTOR), device)
    return Networks(
        detector, None if isinstance(pose, bool) else PoseEstimator(os.fspath(pose), device), Encoders(device)
    )


def _device(wanted: str) -> str:
    # PyTorch takes seconds to import, so it is asked only where NVIDIA's driver is installed.
    if wanted == "cpu" or (wanted == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    import torch

    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError(f"--device cuda: PyTorch {torch.__version__} finds no CUDA device")
    return "cuda" if torch.cuda.is_available() else "cpu"


def reading_from(choices: ReadingChoices, causal: bool = False) -> Reading:
    site = None
    if site_path := choices.get("site"):
        from oddsight.formats.site_file import read_site  # Pydantic takes a while to import.

        site = read_site(Path(site_path))
    networks, advice = networks_from(choices), None
    if choices.get("pose", True) is True and not networks.pose:
        wanted = default_pose_model()
        advice = (
            f"No pose model, so people are followed by their boxes. To add one run `make pose`, which gets {wanted}"
        )
    tables = table_options(choices, site.site.timezone if site else None)
    return Reading(tables, networks, choices.get("camera"), site, causal, advice, stored=partial(_stored, choices))


@contextmanager
def opened_reading(choices: ReadingChoices, causal: bool = False) -> Iterator[Reading]:
    """With its cluster, if it has one, and with training on its device."""
    reading = reading_from(choices, causal)
    with extra("cluster"):
        workers = Cluster(address) if (address := choices.get("cluster")) else Workers()
    with closing(workers), training_on(reading.networks.encoders.device):
        yield replace(reading, workers=workers)


def _stored(choices: ReadingChoices, path: Path) -> Iterator[StoredClip]:
    from oddsight.formats.site_file import read_site

    with extra("live"):
        from oddsight.store.state import State
        from oddsight.store.tracks import stored_clips

    site = read_site(path)
    if not (state := State(site)).exists:
        raise InputError(f"{path}: `oddsight watch` has stored nothing for this site")
    zone = zone_named(choices.get("timezone") or site.site.timezone)
    span = [_moment(choices.get(key), zone, key) for key in ("since", "until")]
    with closing(state.database):
        clips = stored_clips(state.database, zone, choices.get("camera"), *span)
        if (first := next(clips, None)) is None:
            raise InputError(f"{path}: no stored tracks of that camera and time")
        yield from chain([first], clips)


def _moment(given: Any, zone: ZoneInfo, key: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError as error:
        raise SettingError(f"--{key}: write it as 2026-03-01 or 2026-03-01T14:30") from error
    return moment and moment.replace(tzinfo=moment.tzinfo or zone)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports that need an optional part."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OddsightError(f"this needs {error.name}: in Oddsight's folder, run pip install '.[{name}]'") from error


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


def checked(value: T, choices: Any, option: str) -> T:
    """`choices` is a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}")
    return value


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise InputError("--seed must be from 0 to 4,294,967,295")
    return seed
