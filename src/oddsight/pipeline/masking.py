"""Hides a camera's ignored areas, such as a television or a fireplace, from the analysers that see its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING

import cv2
import numpy as np

from oddsight.analysers.frames import TrackedFrame
from oddsight.core import schedule
from oddsight.core.frame import Size
from oddsight.core.observations import Observation
from oddsight.core.scene import People
from oddsight.core.views import CameraFault
from oddsight.geometry import boxes
from oddsight.geometry.polygons import depths_inside

if TYPE_CHECKING:
    from oddsight.core.site import Site, Zone

_GREY = (114, 114, 114)


@dataclass(frozen=True)
class Mask:
    """The `ignore` zones that are in pixels and name no classes."""

    zones: Sequence[Zone] = ()
    timezone: str | None = None
    start: datetime | None = None
    """The wall clock at time 0, if a zone's schedule needs it and it is known."""
    off_spans_s: Sequence[tuple[float, float]] = ()
    """When the camera showed another view than the one that the zones were drawn on."""

    @classmethod
    def of_camera(cls, site: Site | None, camera: str | None, start: datetime | None) -> Mask:
        entry = site.cameras.get(camera or "") if site else None
        ignored = [zone for zone in entry.zones.values() if zone.kind == "ignore"] if entry else []
        zones = [zone for zone in ignored if zone.units == "pixels" and not zone.classes]
        if site and any(zone.schedule for zone in zones):
            return cls(zones, site.timezone, start)
        return cls(zones)

    def off_during(self, faults: Sequence[CameraFault]) -> Mask:
        spans_s = [(fault.start_s, fault.end_s) for fault in faults if fault.name == "moved"]
        return replace(self, off_spans_s=spans_s) if self.zones and spans_s else self

    def applied(self, tracked: TrackedFrame) -> TrackedFrame:
        """With those areas grey, and without the people who stand in them."""
        if not (polygons := self._polygons_at(tracked.t)):
            return tracked
        source, size = tracked.frame, tracked.frame.size
        frame = replace(
            source,
            grey=cache(lambda: _painted(source.grey(), polygons, size)),
            bgr=cache(lambda: _painted(source.bgr(), polygons, size)),
        )
        grey = None if tracked.grey is None else _painted(tracked.grey, polygons, size)
        objects = tracked.objects[~_inside_any(_feet(tracked.objects.boxes), polygons)]
        return TrackedFrame(frame, _outside(tracked.people, polygons), tracked.moving, grey, objects, tracked.is_late)

    def hides(self, observation: Observation, size: Size) -> bool:
        """Light spills over a zone's edge, so a region that is centred on the zone is of what the zone hides."""
        if observation.region is None or observation.region == (0, 0, *size):
            return False
        centre = boxes.centres(np.array([observation.region]))
        return bool(_inside_any(centre, self._polygons_at(observation.end))[0])

    def _polygons_at(self, t: float) -> list[np.ndarray]:
        if any(start_s <= t <= end_s for start_s, end_s in self.off_spans_s):
            return []
        return [np.array(zone.polygon) for zone in self.zones if self._is_active(zone, t)]

    def _is_active(self, zone: Zone, t: float) -> bool:
        """With no clock, a scheduled zone would be ignored all day, so then it is never ignored."""
        if self.start is None:
            return not zone.schedule
        time = datetime.fromtimestamp(self.start.timestamp() + t, self.start.tzinfo)
        return schedule.holds_at(zone.schedule, time, self.timezone)


def _painted(picture: np.ndarray, polygons: list[np.ndarray], size: Size) -> np.ndarray:
    painted, scale = picture.copy(), np.divide(picture.shape[1::-1], size)
    for polygon in polygons:  # One call for all would leave their overlaps unpainted.
        cv2.fillPoly(painted, [np.round(polygon * scale).astype(np.int32)], _GREY)
    return painted


def _inside_any(points: np.ndarray, polygons: list[np.ndarray]) -> np.ndarray:
    inside = np.zeros(len(points), bool)
    for polygon in polygons:
        inside |= depths_inside(points, polygon, 0) >= 0
    return inside


def _feet(corners: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes.centres(corners)[:, 0], corners[:, 3]])


def _outside(people: People, polygons: list[np.ndarray]) -> People:
    kept = ~_inside_any(_feet(people.boxes), polygons)
    return People(
        people.ids[kept], people.boxes[kept], people.joints[kept], people.unseen_s[kept], people.has_track[kept]
    )
