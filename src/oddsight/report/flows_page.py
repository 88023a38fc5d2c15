"""The report of `flows`."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import polars as pl
from scipy.spatial.distance import cdist

from oddsight.core.frame import Size
from oddsight.core.settings import Privacy
from oddsight.core.site import Camera
from oddsight.core.tracks import duration_words, has_pixels
from oddsight.formats.pictures import write_picture
from oddsight.formats.result_folder import MEDIA
from oddsight.formats.site_file import SiteFile
from oddsight.formats.spill_store import SpilledRecording
from oddsight.pipeline.footage import Footage, dating
from oddsight.recording import drawing
from oddsight.recording.viewport import Viewport
from oddsight.report import charts, media
from oddsight.report.pages import write_page
from oddsight.workflows.flows import CameraFlows

_MOST_CAMERAS, _MOST_COUNTED = 32, 200
_MOST_CURVES = 12
_PATHS_PER_ROUTE, _LABEL_PX = 40, 13


def write_flows_report(
    folder: Path,
    cameras: list[CameraFlows],
    counts: list[dict[str, Any]],
    footage: Footage,
    site: SiteFile | None,
    privacy: Privacy,
) -> None:
    (folder / MEDIA).mkdir()
    shown = sorted(cameras, key=lambda camera: -len(camera.paths))[:_MOST_CAMERAS]
    sections = []
    for index, flows in enumerate(shown):
        scene = _Scene(flows, site, privacy)
        pictures = {"routes": scene.routes(), "presence": scene.heat("people"), "dwell": scene.heat("still_s")}
        for name, canvas in pictures.items():
            write_picture(folder / MEDIA / f"{name}-{index}.jpg", canvas)
        sections.append({"flows": flows, "period": _period(footage.cameras[flows.name]), **_charts(flows)})
    busy = {camera.name for camera in cameras}
    tracks = sum(len(camera.paths) for camera in cameras)
    write_page(
        folder,
        "flows.html",
        sections=sections,
        counts=counts[:_MOST_COUNTED],
        camera_count=len(footage.cameras),
        busy_count=len(cameras),
        empty={name: _period(some) for name, some in footage.cameras.items() if name not in busy},
        tracks=tracks,
        cautions=footage.cautions,
        colour=charts.colour,
    )


def _period(recordings: list[SpilledRecording]) -> str:
    clips = [clip for one in recordings for clip in one.outline.clips]
    ends = [end for clip in clips if (end := clip.wall_time(clip.end_s))]
    until = f", to {max(ends, key=datetime.timestamp):%Y-%m-%d %H:%M:%S}" if ends else ""
    return f"{duration_words(sum(clip.duration_s for clip in clips))} of footage {dating(clips)}{until}"


def _charts(flows: CameraFlows) -> dict[str, Any]:
    links = [charts.Series(x, y, route) for x, y, route in flows.routes.links]
    curves = []
    for group, ((zone,), rows) in enumerate(flows.tables["occupancy"].group_by("zone", maintain_order=True), start=2):
        times_s = rows["from_s"].to_numpy()
        gaps = np.flatnonzero(np.diff(times_s) > 1.5 * np.diff(times_s).min(initial=np.inf)) + 1
        x = np.insert(times_s, gaps, times_s[gaps])
        y = np.insert(rows["mean"].to_numpy(), gaps, np.nan)  # The line breaks where nothing was recorded.
        curves.append(charts.Series(x, y, group, str(zone)))
    first_day = (
        datetime.fromtimestamp(flows.tables["occupancy"]["from_s"].to_numpy().min(), UTC) if flows.dated else None
    )
    x_title, x_labels = (f"From {first_day:%d %b %Y}", "clock") if first_day else ("Seconds", "numbers")
    return {
        "dendrogram": links and charts.chart(links, "", f"Distance between groups of tracks, in {flows.unit}", "none"),
        "occupancy": curves and charts.chart(curves[:_MOST_CURVES], x_title, "Mean number present", x_labels),
    }


def _label_places(lines: list[np.ndarray], size: Size) -> dict[int, list[int]]:
    """Each route's number goes where its line is furthest from the other lines and from the numbers before it."""
    along = {route: _evenly(line) for route, line in enumerate(lines, start=1) if len(line)}
    places: dict[int, list[int]] = {}
    for route, points in along.items():
        points = np.clip(points, _LABEL_PX, np.subtract(size, _LABEL_PX))
        others = np.concatenate([[(-1e4, -1e4)], *(one for other, one in along.items() if other != route)])
        clearance = np.minimum(cdist(points, others).min(axis=1), 2 * _LABEL_PX)
        clearance -= 100 * (cdist(points, [(-1e4, -1e4), *places.values()]).min(axis=1) < 2 * _LABEL_PX)
        clearance -= np.abs(np.linspace(-1, 1, len(points))) ** 4 * _LABEL_PX  # Routes meet at their ends.
        places[route] = points[clearance.argmax()].round().astype(int).tolist()
    return places


def _evenly(line: np.ndarray) -> np.ndarray:
    way = np.r_[0, np.hypot(*np.diff(line, axis=0).T).cumsum()]
    return np.column_stack([np.interp(np.linspace(0, way[-1], 80), way, axis) for axis in line.T])


class _Scene:
    """The floor plan if the site has one, else the camera's view if there is video, else bare footprints."""

    def __init__(self, flows: CameraFlows, site: SiteFile | None, privacy: Privacy) -> None:
        self._flows = flows
        recording = max(flows.recordings, key=lambda recording: len(recording.tracks))
        camera = site.site.cameras.get(flows.name, Camera()) if site else Camera()
        in_metres, ground = flows.unit != "pixels", recording.ground
        self._to_viewport: Callable[[np.ndarray], np.ndarray] = lambda points: points
        if site and (plan := camera.ground.plan) and flows.unit == "metres":
            picture = site.picture(flows.name, "ground.plan.picture", plan.picture)
            self._viewport = Viewport.of_plan((picture.shape[1], picture.shape[0]), plan.top_left, plan.bottom_right)
            canvas = self._viewport.fitted(picture)
        else:
            in_view = has_pixels(recording.tracks) and (not in_metres or ground is not None)
            self._viewport, canvas = media.backdrop(recording, privacy, on_plan=not in_view)
            if in_view and in_metres and ground:
                self._to_viewport = ground.pixels
        self._canvas = cv2.convertScaleAbs(canvas, alpha=0.65)
        drawing.draw_rules(self._canvas, self._viewport, camera, ground)
        drawing.draw_scale(self._canvas, self._viewport)

    def routes(self) -> np.ndarray:
        paths, routes = self._flows.paths, self._flows.routes
        faint = self._canvas.copy()
        for route in (0, *range(len(routes.typical), 0, -1)):  # The busiest comes last, on top.
            members = np.flatnonzero(routes.route == route)
            lines = [self._line(paths.path(index)) for index in members[:: len(members) // _PATHS_PER_ROUTE + 1]]
            cv2.polylines(faint, lines, False, drawing.bgr(charts.colour(route)), 1, cv2.LINE_AA)
        canvas = cv2.addWeighted(faint, 0.5, self._canvas, 0.5, 0)
        typical = [self._line(paths.path(index)) for index in routes.typical]
        for route, line in reversed(list(enumerate(typical, start=1))):
            colour, weight = drawing.bgr(charts.colour(route)), max(6 - (route - 1) // 2, 2)
            for ink, width in (((20, 20, 20), weight + 3), (colour, weight)):
                cv2.polylines(canvas, [line], False, ink, width, cv2.LINE_AA)
        for route, place in _label_places(typical, self._viewport.size).items():
            drawing.draw_badge(canvas, str(route), place, drawing.bgr(charts.colour(route)))
        return canvas

    def heat(self, column: str) -> np.ndarray:
        cells = self._flows.tables["heat"].filter(pl.col(column) > 0)
        field = np.zeros(self._canvas.shape[:2], "f4")
        square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
        for x, y, side, value in cells.select("x", "y", "cell", column).iter_rows():
            if len(corners := self._line((x, y) + side * square)) == 4:
                cv2.fillConvexPoly(field, corners, value)
        field = cv2.GaussianBlur(field, (0, 0), 4)
        level = np.sqrt(field / max(field.max(), 1e-9))
        colours = cv2.applyColorMap((60 + 195 * level).astype(np.uint8), cv2.COLORMAP_INFERNO)
        opacity = np.minimum(3 * level, 0.85)[..., None]
        return (colours * opacity + self._canvas * (1 - opacity)).astype(np.uint8)

    def _line(self, points: np.ndarray) -> np.ndarray:
        points = self._to_viewport(points)
        return self._viewport.pixels(points[np.isfinite(points).all(axis=1)])
