"""The `scan` verb."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from oddsight.analysers.trajectory import BatchModel, Forecaster
from oddsight.api.options import AnyPath, Paths, ReadingChoices, checked, path_list, reading_from, running
from oddsight.api.outputs import output_results
from oddsight.api.unused_options import refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import Explanation, Privacy
from oddsight.core.tracks import Tracks
from oddsight.formats.context_tables import read_attributes, read_weather
from oddsight.formats.event_files import write_events
from oddsight.formats.result_folder import MEDIA
from oddsight.formats.tables import write_csv
from oddsight.formats.track_files import all_tracks, write_tracks
from oddsight.insight import context
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import Inputs, find_inputs
from oddsight.store.scan_store import sole_use, write_scan_store
lazy from oddsight.pipeline.models import known_to, load_models
lazy from oddsight.report.overview import overview
lazy from oddsight.report.scan_facts import scan_facts
lazy from oddsight.report.scan_page import ReportOptions, write_scan_report
lazy from oddsight.workflows.scan_cameras import scan_footage

if TYPE_CHECKING:
    from oddsight.workflows.scan import Scanned

_MOST_CSV_ROWS = 100_000


class Scan:
    """What `scan` found. The large tables are read into memory only when they are asked for.

    docs/tables.md describes the fields and columns.

    Attributes:
        events: A list of the events, each with its `camera`, `kind`, `start`, `end`, `reason` and more.
        tracks: A row for each object in each frame, with its score.
        frames: A row for each frame, with its score.
        trajectories: A row for each trajectory, the most unusual first.
        context: The rate of each kind of anomaly by camera, hour, weekday, attributes and weather.
        report: The path of `report.html`, or None if the scan had no output.

    Example:
        >>> result = oddsight.scan("export/")
        >>> print(len(result.events), result.trajectories.head(10))
    """

    def __init__(
        self, scans: list[Scanned], report: Path | None, attributes: pl.DataFrame | None, weather: pl.DataFrame | None
    ) -> None:
        self._scans, self.report = scans, report
        self.events = [event for scanned in scans for event in scanned.events]
        self._frames = pl.concat(scanned.frames for scanned in scans)
        self._unranked = pl.concat((scanned.trajectories for scanned in scans), how="diagonal_relaxed")
        self.context = context.context(context.tally(self._unranked), attributes, weather)

    @cached_property
    def tracks(self) -> Tracks:
        return all_tracks([scanned.spilled for scanned in self._scans]).collect()

    @cached_property
    def frames(self) -> pl.DataFrame:
        return self._frames.collect()

    @cached_property
    def trajectories(self) -> pl.DataFrame:
        return self._ranked().collect()

    def _ranked(self) -> pl.LazyFrame:
        order = [name for name in ("anomalous", "score", "error") if name in self._unranked.collect_schema()]
        ranked = self._unranked.sort(order, descending=True, nulls_last=True, maintain_order=True)
        return ranked.with_row_index("rank", offset=1)

    def _write_tables(self, folder: Path) -> None:
        write_tracks([scanned.spilled for scanned in self._scans], folder / "tracks.parquet")
        self._frames.sink_parquet(folder / "frames.parquet")
        self._ranked().sink_parquet(folder / "trajectories.parquet")
        write_csv(
            pl.scan_parquet(folder / "trajectories.parquet", glob=False).head(_MOST_CSV_ROWS),
            folder / "trajectories.csv",
        )
        write_csv(self.context, folder / "context.csv")
        write_events(self.events, {key: path for scanned in self._scans for key, path in scanned.paths.items()}, folder)


def scan(
    inputs: Paths,
    output: AnyPath | None = None,
    *,
    model: Paths | None = None,
    method: str | None = None,
    alerts_per_day: float | None = None,
    causal: bool = False,
    privacy: Privacy = "none",
    recognition: bool = True,
    explain: Explanation | None = None,
    settings: dict[str, Any] | None = None,
    attributes: AnyPath | None = None,
    weather: AnyPath | None = None,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Scan:
    """Find and explain what was unusual.

    Args:
        inputs: Videos, folders, track files, track tables, or a site file for its stored tracks.
        output: A folder for the report and the tables.
        model: Folders from `learn` or `teach`. Without one from `learn`, normal is learned from the input itself.
        method: The "module:Class" of a model that runs your own code, to say that you trust it.
        alerts_per_day: The most alerts a day that a camera's normal footage should raise. The default is 5, except
            that a track-vae model then keeps its own threshold.
        causal: Use and learn from no later frame, as a live camera must.
        privacy: "blur" blurs the people in the report, and "skeleton" draws no source pixels.
        recognition: Look for fights, fire, smoke, firearms, falls, collisions, objects and the site's phrases.
        explain: Draw what the network looked at: "activation", "saliency", "contours" or "filters".
        settings: Changes to the settings of `model`, where its method allows them.
        attributes: A table of facts about each camera, for the context table.
        weather: A table of the weather by date or time, for the context table.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The reading, network and table options that `help(oddsight)` lists.

    Returns:
        A `Scan`, with the events and the tables.

    Example:
        >>> result = oddsight.scan("export/", "result", alerts_per_day=10)
        >>> for event in result.events:
        ...     print(event.camera, event.kind, event.reason)
    """
    if alerts_per_day is not None and not 0 < alerts_per_day <= 100_000:
        raise InputError("--alerts-per-day must be above 0 and at most 100,000")
    paths, listener, privacy = path_list(inputs), listener or Listener(), checked(privacy, Privacy, "--privacy")
    reading = reading_from(choices, causal, paths)
    found = find_inputs(paths, reading.tables)
    target = None if output is None else output_results(output, "scan", [*found.names, attributes, weather])
    if target and target.path.is_dir():
        with sole_use(target.path):  # So that this is refused before the long work.
            pass
    refuse_unused(choices, reading.tables, [found], used=["time_format"] if weather else [])
    if settings and not model:
        raise InputError("--set changes the settings of a --model")
    if explain and checked(explain, Explanation, "--explain") and not (recognition and target and _has_video(found)):
        raise InputError("--explain draws what was recognised in video; it needs video, recognition and an output")
    with running(reading, choices) as reading:
        models, recognition_config = load_models(
            path_list(model), settings or {}, reading.networks.encoders, recognition, method
        )
        if method and method not in [stored.method for stored in models]:
            raise InputError(f"--method names the class of a --model, and none was learned with {method}")
        if recognition_config and recognition_config.taught and not _has_video(found):
            raise InputError(
                f"{recognition_config.taught[0].folder}: this model recognises in video, and the input has none"
            )
        reading = replace(reading, analyses_frames=True, recognition_config=recognition_config)
        for stored in models:
            if causal and isinstance(stored.model, BatchModel):
                raise InputError(f"--causal: {stored.method} scores finished tracks, so it needs their later rows")
        for name, camera in reading.site.site.cameras.items() if reading.site else ():
            warned = [zone for zone, entry in camera.zones.items() if entry.approach_chance]
            if reading.site and warned and not any(isinstance(stored.model, Forecaster) for stored in models):
                raise reading.site.error(
                    name, f"zones.{warned[0]}.approach_chance", "it needs a --model learned with dcmu"
                )
        tables = _attributes(attributes, reading), read_weather(Path(weather), reading.tables) if weather else None
        loaded = footage.load(found, reading, listener, known_to(models))
        if weather and not any(clip.start for one in loaded.spilled for clip in one.outline.clips):
            raise InputError("--weather would have no effect: the input has no dates")
        trajectory_models = [stored.model for stored in models]
        cameras, batch = scan_footage(loaded, trajectory_models, alerts_per_day, causal, listener, reading.workers)
    result = Scan(
        [scanned for camera in cameras for scanned in camera.scans],
        target.path / "report.html" if target else None,
        *tables,
    )
    for caution in context.unmatched(result.context, *tables):
        loaded.cautions.append(caution)
        listener.caution(caution)
    if target:
        with ExitStack() as until_replaced, target.writing() as staging:
            result._write_tables(staging)
            (staging / MEDIA).mkdir()
            wanted = any(table is not None for table in tables)
            summary = overview(result._unranked, result.context, batch, wanted, staging / MEDIA)
            options = ReportOptions(reading, alerts_per_day, privacy, explain)
            pictures = write_scan_report(staging, cameras, loaded, summary, options, listener)
            until_replaced.enter_context(sole_use(target.path))
            write_scan_store(staging, target.path, cameras, pictures, scan_facts(cameras, reading, privacy))
    return result


def _has_video(found: Inputs) -> bool:
    """A file that was rejected may have been one, and its own fault is the better message."""
    return bool(found.videos or found.rejected)


def _attributes(path: AnyPath | None, reading: footage.ReadOptions) -> pl.DataFrame | None:
    """From the site file and from a table, which wins."""
    cameras = reading.site.site.cameras if reading.site else {}
    rows = [
        {key: str(value) for key, value in entry.attributes.items()} | {"camera": name}
        for name, entry in cameras.items()
        if entry.attributes
    ]
    tables = [pl.DataFrame(rows, infer_schema_length=None)] * bool(rows) + (
        [read_attributes(Path(path))] if path else []
    )
    if not tables:
        return None
    return pl.concat(tables, how="diagonal_relaxed").group_by("camera").agg(pl.all().last(ignore_nulls=True))
