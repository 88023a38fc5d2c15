"""What a scan notes in its store for the review app, which has neither its site file nor its options."""

import numpy as np

from oddsight.core.settings import Privacy
from oddsight.core.time_axis import zone_of
from oddsight.core.tracks import is_drawn_on_plan
from oddsight.pipeline.footage import ReadOptions
from oddsight.recording.drawing import rule_outlines
from oddsight.recording.viewport import Viewport
from oddsight.store.rows import Json
from oddsight.workflows.scan_cameras import CameraScan

_SCHEDULES = {key: {"__all__": {"schedule"}} for key in ("zones", "lines")}
"""Counts do not go by them."""


def scan_facts(cameras: list[CameraScan], reading: ReadOptions, privacy: Privacy) -> Json:
    taught = reading.recognition_config.taught if reading.recognition_config else ()
    return {
        "timezone": zone_name(cameras, reading),
        "privacy": privacy,
        "search": _search_settings(reading),
        "taught": [str(model.folder.resolve()) for model in taught],
        "cameras": {camera.name: _camera_facts(camera, reading) for camera in cameras},
    }


def _search_settings(reading: ReadOptions) -> Json:
    return reading.site.search_settings().model_dump(mode="json") if reading.site else {}


def zone_name(cameras: list[CameraScan], reading: ReadOptions) -> str:
    return zone_of((clip for camera in cameras for clip in camera.clips), reading.tables.zone).key


def _camera_facts(camera: CameraScan, reading: ReadOptions) -> Json:
    facts: Json = {}
    busiest, plan = max((scanned.spilled for scanned in camera.scans), key=lambda one: one.rows), None
    if "x1" not in busiest.outline.tracks.columns:
        tracks = busiest.first_rows().tracks
        plan = Viewport.around(tracks, on_plan=is_drawn_on_plan(tracks))
        placing = {"origin": plan.origin.tolist(), "scale": plan.scale.tolist(), "on_plan": plan.on_plan}
        facts = {"size": plan.size, "plan": placing}
    elif not busiest.outline.clips[0].size:
        corner = busiest.tracks.select("x2", "y2").max().collect().fill_null(0).row(0)
        facts = {"size": np.maximum(np.ceil(corner), 16).astype(int).tolist()}
    if reading.site and (entry := reading.site.site.cameras.get(camera.name)):
        outlines = rule_outlines(entry, busiest.outline.ground, on_plan=bool(plan and plan.on_plan))
        facts["rules"] = entry.model_dump(mode="json", include={"zones", "lines"}, exclude=_SCHEDULES)
        facts["outlines"] = [(name, (plan.pixels(one) if plan else one.round()).tolist()) for name, one in outlines]
    if camera.clips[0].video and (config := reading.recognition_for(camera.name)):
        facts["recognition"] = {"kinds": config.built_in, "phrases": [one.model_dump() for one in config.phrases]}
    return facts
