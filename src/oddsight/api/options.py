"""The options that every verb has for reading its inputs."""

import os
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, get_args
from zoneinfo import ZoneInfo

import polars as pl
lazy import torch

from oddsight.core.errors import InputError, OddsightError, SettingError
from oddsight.core.settings import Device
from oddsight.formats.atomic import Scratch
from oddsight.formats.cache import cache_folder, trim_cache
from oddsight.formats.time_zones import typed_moment, zone_named
from oddsight.formats.track_columns import TableOptions
from oddsight.formats.track_files import StoredClip
from oddsight.learning.device import training_on
from oddsight.networks.detectors import DEFAULT_DETECTOR, Detector
from oddsight.networks.pose_estimators import PoseEstimator, default_pose_model
from oddsight.networks.recognisers import Encoders
from oddsight.pipeline.footage import ReadOptions
from oddsight.pipeline.inputs import is_site_file
from oddsight.pipeline.networks import Networks
from oddsight.pipeline.time_window import TimeWindow
from oddsight.pipeline.workers import Cluster, Workers
lazy from oddsight.formats.site_file import read_site

if TYPE_CHECKING:
    from oddsight.formats.site_file import SiteFile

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
    since: date | str | None
    until: date | str | None


def path_list(paths: Paths | None) -> list[Path]:
    given = [paths] if isinstance(paths, str | os.PathLike | pl.DataFrame) else paths or ()
    return [_as_file(one) if isinstance(one, pl.DataFrame) else Path(one) for one in given]


def _as_file(tracks: pl.DataFrame) -> Path:
    """Write a table to a file, so that it is checked as any track file is. The file lasts as long as the table."""
    scratch = Scratch(cache_folder("scratch"))
    weakref.finalize(tracks, lambda: scratch.close())  # The lambda keeps the folder alive.
    path = scratch.path / "tracks.parquet"
    tracks.write_parquet(path)
    return path


def _require_known(choices: Any, kind: type) -> None:
    if unknown := set(choices) - set(kind.__annotations__):
        raise TypeError(f"unknown option {', '.join(sorted(unknown))}")


def _only(choices: Any, kind: type) -> Any:
    return {name: value for name, value in choices.items() if name in kind.__annotations__}


def table_options(choices: TableChoices, site_zone: str | None = None) -> TableOptions:
    _require_known(choices, TableChoices)
    zone = choices.get("timezone") or site_zone
    return TableOptions(
        zone_named(zone),
        columns=choices.get("columns") or {},
        fps=choices.get("fps"),
        time_format=choices.get("time_format"),
        zone_is_stated=bool(zone),
    )


def networks_from(choices: NetworkChoices) -> Networks:
    """Nothing is loaded yet. A network that an earlier call in this process has loaded is used again."""
    _require_known(choices, NetworkChoices)
    device = _device(checked(choices.get("device", "cpu"), Device, "--device"))
    detector = Detector(os.fspath(choices.get("detector") or DEFAULT_DETECTOR), device)
    return Networks(detector, _pose_estimator(choices.get("pose", True), device), Encoders(device))


def _pose_estimator(choice: AnyPath | bool, device: str) -> PoseEstimator | None:
    if choice is True and default_pose_model().is_file():
        choice = default_pose_model()
    return None if isinstance(choice, bool) else PoseEstimator(os.fspath(choice), device)


def _device(wanted: str) -> str:
    # PyTorch takes seconds to import, so it is asked only where NVIDIA's driver is installed.
    if wanted == "cpu" or (wanted == "auto" and not shutil.which("nvidia-smi")):
        return "cpu"
    if wanted == "cuda" and not torch.cuda.is_available():
        raise InputError(f"--device cuda: PyTorch {torch.__version__} finds no CUDA device")
    return "cuda" if torch.cuda.is_available() else "cpu"


def reading_from(choices: ReadingChoices, causal: bool = False, paths: Iterable[Path] = ()) -> ReadOptions:
    """A site file among the `paths` gives the time zone too."""
    _require_known(choices, ReadingChoices)
    site = _site(Path(site_path)) if (site_path := choices.get("site")) else None
    if site and not site.site.model_fields_set:
        raise SettingError(f"{site.path}: the file is empty, so --site would have no effect")
    zones = (one.site.timezone for one in [site, *map(_site, filter(is_site_file, paths))] if one)
    networks = networks_from(_only(choices, NetworkChoices))
    advice = None
    if choices.get("pose", True) is True and not networks.pose:
        wanted = default_pose_model()
        advice = (
            f"No pose model, so people are followed by their boxes. To add one run `make pose`, which gets {wanted}"
        )
    tables = table_options(_only(choices, TableChoices), next(filter(None, zones), None))
    window = _window(choices, tables.zone)
    camera = choices.get("camera")
    return ReadOptions(
        tables,
        networks,
        camera,
        site,
        causal,
        advice,
        stored=partial(_stored, tables.zone, camera, window),
        window=window,
        keeps_poses=choices.get("pose") is not False,
    )


def _site(path: Path) -> SiteFile:
    return read_site(path)


@contextmanager
def running(reading: ReadOptions, choices: ReadingChoices) -> Iterator[ReadOptions]:
    """The options with their workers attached. Inside the block, training runs on the chosen device."""
    with extra("cluster"):
        workers = Cluster(address) if (address := choices.get("cluster")) else Workers()
    with closing(workers), training_on(reading.networks.encoders.device), tidy_cache():
        yield replace(reading, workers=workers)


@contextmanager
def tidy_cache() -> Iterator[None]:
    """Trim the cache before the work, to clear what a killed run left, and after it, to keep to the limit."""
    trim_cache()
    yield
    trim_cache()


def _stored(zone: ZoneInfo, camera: str | None, window: TimeWindow, path: Path) -> Iterator[StoredClip]:
    with extra("live"):
        from oddsight.store.state import State
        from oddsight.store.tracks import stored_clips

    if not (state := State(_site(path))).exists:
        raise InputError(f"{path}: `oddsight watch` has stored nothing for this site")
    with closing(state.database):
        clips = stored_clips(state.database, zone, camera, window.since, window.until)
        if (first := next(clips, None)) is None:
            raise InputError(f"{path}: no stored tracks of that camera and time")
        yield from chain([first], clips)


def _window(choices: ReadingChoices, zone: ZoneInfo) -> TimeWindow:
    given = {"--since": choices.get("since"), "--until": choices.get("until")}
    since, until = (None if moment is None else typed_moment(moment, zone, option) for option, moment in given.items())
    if since and until and since.timestamp() >= until.timestamp():
        raise SettingError("--until must be later than --since; a date alone means the start of that day")
    return TimeWindow(since, until)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Wrap the imports of an optional dependency, so that its absence names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OddsightError(f"this needs {error.name}: in Oddsight's folder, run pip install '.[{name}]'") from error


def checked[T](value: T, choices: Any, option: str) -> T:
    """`choices` is a `Literal`."""
    if value not in get_args(choices):
        raise InputError(f"{option} must be one of {', '.join(get_args(choices))}")
    return value


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**32:
        raise InputError("--seed must be from 0 to 4,294,967,295")
    return seed
