"""A camera's zones, lines and floor points, as the page edits them."""

import hashlib
import json
import tomllib
from typing import Any

import numpy as np

from oddsight.core.errors import InputError, Outdated
from oddsight.core.frame import Size
from oddsight.formats.site_file import SiteFile
from oddsight.formats.toml_edits import with_key_renamed, with_value
from oddsight.geometry import camera_fit
from oddsight.live.site_editor import Edit
from oddsight.recording.drawing import rule_outlines
from oddsight.report.calibration_picture import grid_edges
from oddsight.store.rows import Json

_EDITABLE = ("zones", "lines", "size", "alerts_per_day")
_POINTS = ("image", "world")
_OUTLINES = {"zones": "polygon", "lines": "points"}
NO_FLOOR: Json = {"grid": [], "outlines": [], "errors_m": [], "camera_height_m": None}


def drawing_of(document: dict[str, Any], camera: str) -> Json:
    """Its `version` is of this camera's drawing alone, so that an edit elsewhere in the file is no conflict."""
    entry = document.get("cameras", {}).get(camera, {})
    drawing: Json = {"zones": {}, "lines": {}} | {key: entry[key] for key in _EDITABLE if key in entry}
    drawing |= {key: entry.get("ground", {}).get(key, []) for key in _POINTS}
    version = hashlib.sha256(json.dumps([camera, drawing], sort_keys=True).encode()).hexdigest()[:16]
    return drawing | {"version": version}


def redrawing(camera: str, version: str | None, changes: Json) -> Edit:
    """With no `version`, whatever is there is replaced."""

    def edit(text: str) -> str:
        present, place = drawing_of(tomllib.loads(text), camera), ("cameras", camera)
        if version not in (None, present["version"]):
            raise Outdated("someone has changed this camera's drawing since it was loaded")
        for group in _OUTLINES.keys() & changes.keys():
            for old, new in _renamed(present[group], changes[group], _OUTLINES[group]).items():
                text = with_key_renamed(text, (*place, group, old), new)
        for key in (*_EDITABLE, *_POINTS):
            if key in changes:
                text = with_value(text, (*place, "ground", key) if key in _POINTS else (*place, key), changes[key])
        return text

    return edit


def _renamed(before: Json, after: Json, outline: str) -> dict[str, str]:
    """A shape that has gone is one that has come, if they share half of their corners. It then keeps its comments."""
    names: dict[str, str] = {}
    for old in (name for name in before if name not in after):
        corners = before[old][outline]
        for new in (name for name in after if name not in before and name not in names.values()):
            drawn = after[new].get(outline)
            if isinstance(drawn, list) and 2 * sum(corner in drawn for corner in corners) >= len(corners):
                names.setdefault(old, new)
    return names


def require_plausible_floor(site: SiteFile, camera: str, size: Size) -> None:
    """Four points fit any numbers exactly, so only what they say of the camera can show a slip."""
    points = site.site.cameras[camera].ground
    if points.image and not (points.matrix or points.tsai):
        try:
            camera_fit.require_plausible(np.array(points.image), np.array(points.world), size)
        except ValueError as error:
            raise InputError(f"the floor points: {error}") from error


def floor_overlay(site: SiteFile, camera: str, size: Size) -> Json:
    """What the page draws of a calibration, in pixels: its grid, and the shapes that are in metres."""
    entry, ground = site.site.cameras[camera], site.ground(camera, size)
    if ground is None:
        return NO_FLOOR
    image, world = (np.reshape(points or [], (-1, 2)) for points in (entry.ground.image, entry.ground.world))
    in_metres = {key.partition(".")[2] for key, rule in entry.rules() if rule.units == "metres"}
    outlines = rule_outlines(entry, ground, on_plan=False)
    edges = grid_edges(ground, np.array(size))
    return {
        "grid": edges[np.isfinite(edges).all(axis=(1, 2))].round().tolist(),
        "outlines": [(name, points.round().tolist()) for name, points in outlines if name in in_metres],
        "errors_m": np.nan_to_num(np.hypot(*(ground.floor(image) - world).T), nan=999).round(2).tolist(),
        "camera_height_m": round(float(ground.camera[2]), 1),
    }
