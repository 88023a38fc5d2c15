"""Cameras and the site: health, pictures, what is drawn on them, and the alarm's switches."""

from collections.abc import Iterator
from typing import Annotated, Any

import prometheus_client
from fastapi import APIRouter, Depends, HTTPException, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from pydantic import BaseModel, ConfigDict, Field

from oddsight.core.findings import SEVERITIES, rank_of
from oddsight.core.watch_settings import AlertRate
from oddsight.formats.pictures import encoded
from oddsight.formats.site_scaling import SAME_SHAPE_SHARE
from oddsight.live.camera import Camera
from oddsight.live.drawings import NO_FLOOR, drawing_of, floor_overlay, redrawing, require_plausible_floor
from oddsight.live.watcher import PARTS, Problem, Watcher
from oddsight.recording import drawing, snapshots
from oddsight.store.database import StoreError
from oddsight.store.rows import Json
from oddsight.web.dependencies import Watching
from oddsight.web.security import Admin

router = APIRouter(tags=["site"])


def _camera(camera: str, watcher: Watching) -> Camera:
    if camera not in watcher.cameras or camera not in watcher.site.site.cameras:
        raise HTTPException(404, "no such camera")
    return watcher.cameras[camera]


Named = Annotated[Camera, Depends(_camera)]


class Drawing(BaseModel):
    """Keys as in the site file. Those left out stay as they are."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    version: str | None
    """Of the drawing that was changed. With null, whatever is there is replaced."""
    zones: dict[str, dict[str, Any]] = {}
    lines: dict[str, dict[str, Any]] = {}
    image: list[list[float]] = []
    world: list[list[float]] = []
    size: list[int] | None = None
    alerts_per_day: AlertRate | None = None


class Disarming(BaseModel):
    minutes: float = Field(ge=0, le=24 * 60)


@router.get("/api/status")
def status(watcher: Watching) -> dict[str, Any]:
    waiting, disarmed, problems = _stored_status(watcher)
    return {
        "cameras": [camera.health() for camera in watcher.cameras.values()],
        "destinations": [
            {"name": one.name, "waiting": waiting.get(one.key, 0), "problem": watcher.destinations.problem_of(one)}
            for one in watcher.destinations.workers
        ],
        "problems": [problem.text for problem in problems],
        "disarmed": disarmed,
        "alerts": _alerts(watcher),
        "alerts_per_day": watcher.site.site.watch.alerts_per_day,
        "timezone": watcher.zone.key,
    }


def _alerts(watcher: Watcher) -> list[Json]:
    """The events that go on, the gravest first."""
    try:
        alerts = watcher.events.alerts()
    except StoreError:
        return []
    return sorted(alerts, key=lambda one: (-SEVERITIES.index(one["severity"]), rank_of(one["kind"])))


def _stored_status(watcher: Watcher) -> tuple[dict[str, int], Json | None, list[Problem]]:
    """The messages that wait for each destination, the disarming, and the problems, of which the store may be one."""
    problems = watcher.problems()
    try:
        return watcher.outbox.waiting(), watcher.outbox.disarmed(), problems
    except StoreError as error:
        return {}, None, [*(one for one in problems if one.part != "store"), Problem("store", str(error))]


@router.get("/api/picture", response_class=Response)
def live_picture(camera: Named, overlays: bool = True) -> Response:
    """The newest frame that was analysed."""
    session = camera.session
    if not (session and (shown := session.shown)):
        raise HTTPException(404, "it has no picture now")
    _, viewport, canvas = snapshots.snapshot(*shown, session.privacy, session.involved)
    if overlays:
        drawing.draw_rules(canvas, viewport, session.site.site.cameras[camera.name], session.preparer.ground)
    return Response(encoded(canvas), media_type="image/jpeg")


@router.get("/api/drawing")
def get_drawing(camera: Named, watcher: Watching) -> dict[str, Any]:
    """`drawn_size` is the resolution that its points are for, also where the site file states none. They follow a
    picture whose shape differs by at most `same_shape_share`.
    """
    size = camera.feed.size
    facts = {"drawn_size": size and camera.drawn_size(size), "same_shape_share": SAME_SHAPE_SHARE}
    return drawing_of(watcher.editor.document, camera.name) | facts


@router.put("/api/drawing")
def put_drawing(camera: Named, changes: Drawing, _: Admin, watcher: Watching) -> dict[str, Any]:
    """Save to the site file, and apply at once."""
    _previewed(camera, changes, watcher)
    watcher.editor.change(redrawing(camera.name, changes.version, changes.model_dump(exclude_unset=True)))
    return get_drawing(camera, watcher)


@router.get("/api/drawing/floor")
def get_floor(camera: Named, watcher: Watching) -> Json:
    """The calibration's grid of metres, the shapes that are in metres, and each floor point's error."""
    return _previewed(camera, Drawing(version=None), watcher)


@router.post("/api/drawing/floor")
def preview_floor(camera: Named, changes: Drawing, _: Admin, watcher: Watching) -> Json:
    """The same, as it would be after these changes."""
    return _previewed(camera, changes, watcher)


def _previewed(camera: Camera, changes: Drawing, watcher: Watcher) -> Json:
    site = watcher.editor.preview(redrawing(camera.name, None, changes.model_dump(exclude_unset=True)))
    entry, present = site.site.cameras[camera.name], watcher.site.site.cameras[camera.name]
    if not (size := entry.size or (camera.feed.size and camera.drawn_size(camera.feed.size))):
        return NO_FLOOR
    if entry.ground != present.ground:
        require_plausible_floor(site, camera.name, size)
    return floor_overlay(site, camera.name, size)


@router.post("/api/disarm", status_code=204)
def disarm(disarming: Disarming, user: Admin, watcher: Watching) -> None:
    """Send no new events for a while, but for fire and camera faults. They are still stored. 0 arms again."""
    watcher.outbox.disarm(60 * disarming.minutes, user.name)


@router.post("/api/test")
def send_test(user: Admin, watcher: Watching) -> dict[str, str]:
    """Send a test message to every destination, and say how each went."""
    return watcher.send_test(user.name)


class _Metrics(prometheus_client.registry.Collector):
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def collect(self) -> Iterator[Metric]:
        watcher = self._watcher
        healths = [camera.health() for camera in watcher.cameras.values()]
        for kind, key, text in (
            (GaugeMetricFamily, "up", "Whether it is being watched"),
            (GaugeMetricFamily, "analysed_fps", "Frames looked at in a second"),
            (GaugeMetricFamily, "lag_s", "Seconds that its frames wait"),
            (GaugeMetricFamily, "overloaded", "Whether it has lately lagged or dropped frames"),
            (GaugeMetricFamily, "learned", "How far it has learned what is normal, from 0 to 1"),
            (CounterMetricFamily, "frames", "Frames received"),
            (CounterMetricFamily, "dropped_frames", "Frames dropped under overload"),
            (CounterMetricFamily, "connections", "Connections made"),
        ):
            family = kind(f"oddsight_camera_{key.replace('lag_s', 'lag_seconds')}", text, labels=["camera"])
            for health in healths:
                family.add_metric([health["name"]], health.get(key, health["state"] in ("learning", "watching")))
            yield family
        yield CounterMetricFamily("oddsight_events", "Events raised", watcher.dispatcher.events)
        yield CounterMetricFamily(
            "oddsight_skipped_clips", "Clips that could not be kept", watcher.dispatcher.archiver.skipped_clips
        )
        waiting, _, problems = _stored_status(watcher)
        family = GaugeMetricFamily("oddsight_outbox_messages", "Messages that wait", labels=["destination"])
        for worker in watcher.destinations.workers:
            family.add_metric([worker.name], waiting.get(worker.key, 0))
        yield family
        family = GaugeMetricFamily("oddsight_problems", "What /api/status lists as problems", labels=["part"])
        for part in PARTS:
            family.add_metric([part], sum(problem.part == part for problem in problems))
        yield family


@router.get("/metrics", response_class=Response)
def metrics(watcher: Watching) -> Response:
    """For Prometheus."""
    registry = prometheus_client.CollectorRegistry()
    registry.register(_Metrics(watcher))
    prometheus_client.ProcessCollector(registry=registry)
    return Response(prometheus_client.generate_latest(registry), media_type=prometheus_client.CONTENT_TYPE_LATEST)
