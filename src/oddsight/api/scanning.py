"""The `scan` verb."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.api.options import AnyPath, Paths, ReadingChoices, checked_privacy, output_path, path_list, reading_from
from oddsight.core.errors import InputError
from oddsight.core.findings import Event
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY, Privacy
from oddsight.core.tracks import Tracks, all_tracks
from oddsight.formats.atomic import staged_folder
from oddsight.formats.track_files import write_tracks
from oddsight.pipeline import footage


@dataclass(frozen=True)
class Scan:
    tracks: Tracks
    frames: pl.DataFrame
    events: list[Event]
    report: Path | None
    """None if no output folder was given."""


def scan(
    inputs: Paths,
    output: AnyPath | None = None,
    *,
    model: Paths | None = None,
    alerts_per_day: float = ALERTS_PER_DAY,
    causal: bool = False,
    privacy: Privacy = "none",
    settings: dict[str, Any] | None = None,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Scan:
    """Find and explain what was unusual. Without `model`, normal is learned from the input itself."""
    # Late, so that `track` does not wait for these imports.
    from oddsight.pipeline.models import load_model
    from oddsight.pipeline.scanning import scan_footage
    from oddsight.report.scan_page import write_scan_report

    if not 0 < alerts_per_day <= 100_000:
        raise InputError("--alerts-per-day must be above 0 and at most 100,000")
    paths, listener, privacy = path_list(inputs), listener or Listener(), checked_privacy(privacy)
    target = None if output is None else output_path(output, paths, folder=True)
    if settings and not model:
        raise InputError("--set changes the settings of a --model")
    models = [load_model(folder, settings or {}) for folder in path_list(model)]
    views = [view for stored in models for view in stored.views]
    known = list(dict.fromkeys(camera for stored in models for camera in stored.normality.cameras()))
    loaded = footage.load(paths, reading_from(choices, causal), listener, views, known)
    cameras = scan_footage(loaded, [stored.normality for stored in models], alerts_per_day, causal, listener)
    scans = [scanned for camera in cameras for scanned in camera.scans]
    recordings = [scanned.recording for scanned in scans]
    result = Scan(
        all_tracks(recordings),
        pl.concat(scanned.frames for scanned in scans),
        [event for scanned in scans for event in scanned.events],
        target and target / "report.html",
    )
    if target:
        with staged_folder(target) as staging:
            write_tracks(result.tracks, recordings, staging / "tracks.parquet")
            result.frames.write_parquet(staging / "frames.parquet")
            lines = (json.dumps(asdict(event), default=datetime.isoformat, allow_nan=False) for event in result.events)
            (staging / "events.jsonl").write_text("".join(f"{line}\n" for line in lines))
            write_scan_report(staging, cameras, loaded, alerts_per_day, privacy, listener)
    return result
