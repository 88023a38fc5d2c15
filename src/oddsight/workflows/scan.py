"""One recording through the camera pipeline, to its events and tables."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from oddsight.analysers.base import Memory
from oddsight.analysers.scene.flow_field import frame_surprises
from oddsight.analysers.trajectory import BatchModel, Forecaster, Model, smoothing
from oddsight.core.findings import Event, Mark
from oddsight.core.forecast import Forecast
from oddsight.core.time_axis import Span
from oddsight.core.tracks import CHUNK_ROWS, OWN_ID, Recording, Tracks
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.events.suppression import marks_of
from oddsight.formats.spill_store import SpilledRecording, SpillStore
from oddsight.insight.activity import active_spans_s
from oddsight.pipeline.camera_pipeline import CameraPipeline
from oddsight.pipeline.models import context_for
from oddsight.workflows.forecast import forecast_behind
from oddsight.workflows.notable import NotableMoments
from oddsight.workflows.trajectories import trajectories

if TYPE_CHECKING:
    from oddsight.core.site import Site

_MOST_PATH_POINTS, _MOST_CONES = 50, 50


@dataclass(frozen=True)
class Scanned:
    spilled: SpilledRecording
    """Its tracks have a `score`."""
    frames: pl.LazyFrame
    trajectories: pl.LazyFrame
    events: list[Event]
    moments: list[Event]
    """The most unusual of what raised no event."""
    paths: dict[str, list[list[float]]]
    """Longitudes and latitudes, by event."""
    cones: dict[str, tuple[float, Forecast]]
    """By event: a forecast of its object, and when it was made."""
    marks: dict[str, list[Mark]]
    """By event, for the store."""
    active_spans_s: list[Span]
    """Since the recording's start."""

    def on(self, spill: SpillStore) -> Scanned:
        tables = {name: spill.put(getattr(self, name).collect()) for name in ("frames", "trajectories")}
        return replace(self, spilled=spill.put_recording(self.spilled.open()), **tables)  # type: ignore[arg-type]


def scan_recording(
    recording: Recording,
    models: list[Model],
    alerts_per_day: float,
    causal: bool,
    site: Site | None = None,
    chunk_rows: int = CHUNK_ROWS,
    spill: SpillStore | None = None,
    memory: Memory | None = None,
) -> Scanned:
    """`memory` is what the analysers know from the camera's earlier recordings. It is brought up to date."""
    own_ids = dict(recording.tracks.select("track", OWN_ID).unique("track").rows())
    pipeline = CameraPipeline(context_for(recording, models, alerts_per_day, site), own_ids)
    memory = {} if memory is None else memory
    for analyser in pipeline.analysers:
        analyser.recall(memory)
    ended, scores, notable = list[EventUpdate](), [], NotableMoments()
    for output in pipeline.run(chunk_rows):
        ended += [update for update in output.updates if update.transition is Transition.ENDED]
        scores.append(output.scores)
        if output.evidence is not None:
            notable.add(output.evidence)
    for analyser in pipeline.analysers:
        memory |= analyser.memory()
    ended.sort(key=lambda update: (update.event.clip, update.event.start, update.event.id))
    alerted = [
        (run.peak.track, run.peak.kind, update.event.id)
        for update in ended
        for run in update.runs
        if run.peak.track is not None
    ]
    moments = notable.moments(pipeline.event_builder(), {track for track, _, _ in alerted})
    forecaster = pipeline.context.forecaster
    cones = _cones(ended + moments, recording, forecaster) if forecaster else {}

    raw_scores, spill = np.concatenate(scores), spill or SpillStore()
    recording = replace(recording, tracks=smoothing.with_scores(recording.tracks, raw_scores, causal))
    errors = [model.verdicts(recording) for model in models if isinstance(model, BatchModel)]
    return Scanned(
        spilled=spill.put_recording(replace(recording, observations=())),
        frames=spill.put(frames_of(recording, causal)),
        trajectories=spill.put(trajectories(recording, raw_scores, alerted, errors)),
        events=[update.event for update in ended],
        moments=[update.event for update in moments],
        paths=_paths_on_earth(recording.tracks, ended),
        cones=cones,
        marks={update.event.id: marks_of(update.runs) for update in ended},
        active_spans_s=active_spans_s(recording.tracks),
    )


def _cones(ended: list[EventUpdate], recording: Recording, forecaster: Forecaster) -> dict[str, tuple[float, Forecast]]:
    """Each is of the finding that a forecast explains best: a warning, or else the highest."""
    cones = {}
    for update in sorted(ended, key=lambda update: -update.event.score)[:_MOST_CONES]:
        peaks = [run.peak for run in update.runs if run.peak.track is not None]
        lead = max(peaks, key=lambda peak: (peak.kind == "zone-approach", peak.score), default=None)
        if lead and (cone := forecast_behind(lead, recording, forecaster)):
            cones[update.event.id] = cone
    return cones


def _paths_on_earth(tracks: Tracks, ended: list[EventUpdate]) -> dict[str, list[list[float]]]:
    if "lat" not in tracks.columns or not ended:
        return {}
    leads = {update.event.id: max(update.runs, key=lambda run: run.peak.score) for update in ended}
    spans = [(lead.peak.track, lead.start, lead.last.end, event) for event, lead in leads.items()]
    wanted = pl.DataFrame(
        spans, {"track": pl.Int32, "start": pl.Float64, "end": pl.Float64, "id": pl.String}, orient="row"
    )
    rows = tracks.select("track", "t", "lon", "lat").drop_nulls().join(wanted, on="track", maintain_order="left")
    rows = rows.filter(pl.col("t").is_between("start", "end"))
    rows = rows.filter((pl.int_range(pl.len()) % (pl.len() // _MOST_PATH_POINTS + 1) == 0).over("id"))
    return dict(rows.group_by("id").agg(pl.concat_arr(pl.col("lon", "lat").round(7))).rows())


def frames_of(recording: Recording, causal: bool, worst: pl.DataFrame | None = None) -> pl.DataFrame:
    """Each frame's score, from the `worst` of its rows unless that is given, and from its optical flow."""
    frames = pl.concat(
        pl.DataFrame({"t": clip.frame_times_s}).select(
            camera=pl.lit(clip.camera),
            clip=pl.lit(clip.name),
            frame=pl.Series(clip.frame_numbers(), dtype=pl.Int32),
            t="t",
            offset_s=pl.lit(offset_s, pl.Float64),
        )
        for clip, offset_s in zip(recording.clips, recording.offsets_s, strict=True)
    )
    worst = recording.tracks.group_by("clip", "frame").agg(pl.col("score").max()) if worst is None else worst
    frames = frames.join(worst, on=worst.drop("score").columns, how="left", maintain_order="left")
    times_s = (frames["t"] + frames["offset_s"]).to_numpy()
    raw = np.maximum(frames["score"].fill_null(0).to_numpy(), frame_surprises(times_s, recording.observations, causal))
    scores = smoothing.frame_scores(times_s, raw, causal)
    return frames.drop("offset_s").with_columns(score=scores)
