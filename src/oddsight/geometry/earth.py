"""Latitude and longitude on the WGS-84 ellipsoid, to and from metres around an origin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class LocalMap:
    """An azimuthal equidistant map. Within 100 km of its origin, lengths on it are true to 0.005%."""

    lat: float
    lon: float
    y_bearing_deg: float = 0.0

    @cached_property
    def _ellipsoid(self) -> Any:
        import pyproj  # Late: most runs have no degrees.

        return pyproj.Geod(ellps="WGS84")

    def metres(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        bearing_deg, _, distance_m = self._ellipsoid.inv(*self._origins(len(lat)), lon, lat)
        angle = np.radians(np.subtract(bearing_deg, self.y_bearing_deg))
        return np.column_stack([distance_m * np.sin(angle), distance_m * np.cos(angle)])

    def degrees(self, places: np.ndarray) -> np.ndarray:
        """Latitude, then longitude."""
        bearing_deg = np.degrees(np.arctan2(*places.T)) + self.y_bearing_deg
        lon, lat, _ = self._ellipsoid.fwd(*self._origins(len(places)), bearing_deg, np.hypot(*places.T))
        return np.column_stack([lat, lon])

    def _origins(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full(count, self.lon, float), np.full(count, self.lat, float)
