"""Carries what was drawn on a camera's picture over to another resolution."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from oddsight.core.errors import SettingError
from oddsight.core.frame import Size
from oddsight.core.site import Calibration, Camera
from oddsight.formats.site_file import SiteFile

SAME_SHAPE_SHARE = 0.025
"""Encoders round 1080 to 1088, and 360 to 352 or 368."""
_POINT_KEYS = ("polygon", "reached_from", "points", "inside", "image")


def has_same_shape(one: Size, other: Size) -> bool:
    return abs(one[0] * other[1] / (one[1] * other[0]) - 1) <= SAME_SHAPE_SHARE


def fitted_to(site: SiteFile, name: str, drawn: Size, size: Size) -> SiteFile | None:
    """With the camera's drawing made for pictures of `size`. None if it cannot fit them."""
    if not has_same_shape(drawn, size):
        return None
    try:
        site = site if drawn == size else scaled(site, name, drawn, size)
        site.check_size(name, size)
        site.ground(name, size)
    except SettingError:
        return None
    return site


def scaled(site: SiteFile, name: str, drawn: Size, size: Size) -> SiteFile:
    camera, scale = site.site.cameras[name], np.divide(size, drawn)
    rules = {
        key: {
            label: _with_points(rule, scale) if rule.units == "pixels" else rule
            for label, rule in getattr(camera, key).items()
        }
        for key in ("zones", "lines")
    }
    ground = _with_points(camera.ground, scale)
    if ground.matrix:
        ground = ground.model_copy(update={"matrix": _tuples(np.diag([*scale, 1]) @ ground.matrix)})
    changes = rules | {"ground": ground, "size": size}
    if camera.walkable and not camera.walkable.to_metres:  # It is a picture at the old resolution.
        changes["walkable"] = None
    return _with_camera(site, name, camera.model_copy(update=changes))


def without_drawing(site: SiteFile, name: str) -> SiteFile:
    blank = {"zones": {}, "lines": {}, "ground": Calibration(), "walkable": None, "size": None}
    return _with_camera(site, name, site.site.cameras[name].model_copy(update=blank))


def _with_camera(site: SiteFile, name: str, camera: Camera) -> SiteFile:
    return replace(site, site=site.site.model_copy(update={"cameras": site.site.cameras | {name: camera}}))


def _with_points[T: BaseModel](drawn: T, scale: np.ndarray) -> T:
    present = [key for key in _POINT_KEYS if getattr(drawn, key, None)]
    return drawn.model_copy(update={key: _tuples(getattr(drawn, key) * scale) for key in present})


def _tuples(array: np.ndarray) -> Any:
    return tuple(array.tolist()) if array.ndim == 1 else [tuple(row) for row in array.tolist()]
