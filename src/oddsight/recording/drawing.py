"""Draws people, trails and arrows on a canvas. Colours are BGR."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
import polars as pl

from oddsight.analysers import crops
from oddsight.analysers.rules.crossings import inward_sign
from oddsight.core.findings import Finding, TrackId
from oddsight.core.forecast import Forecast, displaced
from oddsight.core.pose import BONES, joints_of
from oddsight.core.settings import Privacy
from oddsight.core.tracks import BOX, Floor, Tracks, confirmed, feet
from oddsight.geometry import boxes
from oddsight.geometry.polygons import leftward
from oddsight.recording.viewport import Viewport

if TYPE_CHECKING:
    from oddsight.core.site import Camera, Line

INVOLVED, BYSTANDER, _RULE = (60, 170, 255), (240, 235, 230), (255, 230, 90)
_EDGE = (20, 20, 20)
"""Around a line, so that it shows on any background."""
_CONE, _RECOGNISED = (255, 200, 60), (80, 70, 255)
_BLURRED_WIDTH_PX, _ARROW_PX = 64, 14


def draw_objects(
    canvas: np.ndarray, viewport: Viewport, rows: Tracks, colour: tuple[int, int, int], weight: int
) -> None:
    if viewport.on_plan or "x1" not in rows.columns:
        for point in viewport.pixels(feet(rows, viewport.on_plan)).tolist():
            cv2.circle(canvas, point, 3 * weight, colour, -1, cv2.LINE_AA)
        return
    for x1, y1, x2, y2 in viewport.pixels(rows.select(BOX).to_numpy()).tolist():
        for ink, width in ((_EDGE, weight + 2), (colour, weight)):
            cv2.rectangle(canvas, (x1, y1), (x2, y2), ink, width, cv2.LINE_AA)
    if "pose" in rows.columns:
        bones = joints_of(rows["pose"])[:, np.array(BONES)].reshape(-1, 2, 2)
        bones = bones[np.isfinite(bones).all(axis=(1, 2))]
        cv2.polylines(canvas, list(viewport.pixels(bones)), False, colour, max(weight - 1, 1), cv2.LINE_AA)


def draw_everyone(canvas: np.ndarray, viewport: Viewport, rows: Tracks, involved: Sequence[TrackId]) -> None:
    """But for tentative rows, which are mostly of parked cars and statues."""
    if len(rows := confirmed(rows)):
        draw_objects(canvas, viewport, rows, BYSTANDER, 2)
        draw_objects(canvas, viewport, rows.filter(pl.col("track").is_in(list(involved))), INVOLVED, 3)


def draw_findings(canvas: np.ndarray, viewport: Viewport, findings: list[Finding]) -> None:
    """Where each kind was recognised most surely."""
    for kind, box in {one["kind"]: one["box"] for one in reversed(findings) if one.get("box")}.items():
        x1, y1, x2, y2 = viewport.pixels(np.array(box)).tolist()
        cv2.rectangle(canvas, (x1, y1), (x2, y2), _RECOGNISED, 2, cv2.LINE_AA)
        draw_label(canvas, kind, (x1 + 3, y1 - 6))


def draw_before_and_after(
    canvas: np.ndarray, viewport: Viewport, box: Sequence[float], before: np.ndarray, after: np.ndarray
) -> None:
    """Two close views of the box, in the corner that is furthest from it. The pictures are of the canvas's size."""
    corners, (width, height) = viewport.pixels(np.array(box)), viewport.size
    centre, side = boxes.centres(corners), min(width // 3, 2 * height // 5)
    region = crops.square(centre, 2.0 * max(*boxes.sizes(corners), side / 6), viewport.size)
    left, top = (0 if centre[0] > width / 2 else width - 2 * side), (0 if centre[1] > height / 2 else height - side)
    for x, name, picture in ((left, "before", before), (left + side, "after", after)):
        canvas[top : top + side, x : x + side] = cv2.resize(crops.cut(picture, region), (side, side))
        cv2.rectangle(canvas, (x, top), (x + side - 1, top + side - 1), (255, 255, 255), 2)
        draw_label(canvas, name, (x + 6, top + side - 9))


def draw_trails(canvas: np.ndarray, viewport: Viewport, rows: Tracks) -> None:
    points, ids = feet(rows, viewport.on_plan), rows["track"].to_numpy()
    known = np.isfinite(points).all(axis=1)
    trails = [viewport.pixels(points[known & (ids == track)]) for track in np.unique(ids)]
    for colour, weight in ((_EDGE, 4), (INVOLVED, 2)):
        cv2.polylines(canvas, trails, False, colour, weight, cv2.LINE_AA)
    for trail in trails if "x1" not in rows.columns else ():  # With no box, nothing else shows which end is which.
        draw_arrowhead(canvas, trail, INVOLVED)


def draw_arrowhead(canvas: np.ndarray, line: np.ndarray, colour: Sequence[int]) -> None:
    """At the end of a line of canvas pixels, unless that has hardly any length."""
    if len(line) and len(far := np.flatnonzero(np.hypot(*(line - line[-1]).T) > _ARROW_PX)):
        way = (line[-1] - line[far[-1]]) / np.hypot(*(line[-1] - line[far[-1]]))
        aside = 0.6 * way[::-1] * (-1, 1)
        corners = np.round(line[-1] + _ARROW_PX * np.array([way, aside, -aside])).astype(np.int32)
        cv2.polylines(canvas, [corners], True, _EDGE, 2, cv2.LINE_AA)
        cv2.fillConvexPoly(canvas, corners, colour, cv2.LINE_AA)


def anonymised(canvas: np.ndarray, viewport: Viewport, people: np.ndarray, privacy: Privacy) -> np.ndarray:
    """To blur, flatten the boxes of the tracked people, then blur everything: the tracker may have missed someone."""
    if privacy != "blur":
        return canvas if privacy == "none" else viewport.empty()
    for x1, y1, x2, y2 in viewport.pixels(people).tolist():
        margin = (y2 - y1) // 8
        patch = canvas[max(y1 - margin, 0) : max(y2 + margin, 0), max(x1 - margin, 0) : max(x2 + margin, 0)]
        if patch.size:
            patch[:] = cv2.resize(cv2.resize(patch, (1, 3), interpolation=cv2.INTER_AREA), patch.shape[1::-1])
    shrink = _BLURRED_WIDTH_PX / max(viewport.size)
    small = cv2.GaussianBlur(cv2.resize(canvas, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), (0, 0), 0.8)
    return cv2.resize(small, viewport.size, interpolation=cv2.INTER_CUBIC)


def draw_flow(canvas: np.ndarray, viewport: Viewport, flow: np.ndarray) -> None:
    """`flow` is as in `ModelSummary`. The hue of an arrow tells its direction, and the length how busy it is."""
    for x, y, along_x, along_y, share in flow[np.argsort(flow[:, 4])]:
        way = np.array([along_x, along_y]) * np.sign(viewport.scale)
        start = viewport.pixels(np.array([x, y])) + 4 * way[::-1] * (-1, 1)  # Opposite streams lie side by side.
        ends = [np.round(start + side * way * (9 + 16 * share)).astype(int).tolist() for side in (-1, 1)]
        hue = np.array([[[np.degrees(np.arctan2(way[1], way[0])) % 360 / 2, 170, 255]]], np.uint8)
        colour = cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist()
        cv2.arrowedLine(canvas, ends[0], ends[1], colour, 2, cv2.LINE_AA, tipLength=0.3)


def bgr(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:])[::-1])


def draw_label(canvas: np.ndarray, text: str, at: Sequence[int]) -> None:
    scale = max(canvas.shape[1] / 1400, 0.5)
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x, y = max(min(at[0], canvas.shape[1] - width - 3), 3), max(min(at[1], canvas.shape[0] - below), height + 3)
    cv2.rectangle(canvas, (x - 3, y - height - 2), (x + width + 3, y + below), (25, 25, 25), -1)
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, (255, 255, 255), 1, cv2.LINE_AA)


def draw_badge(canvas: np.ndarray, text: str, centre: Sequence[int], colour: Sequence[int]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    for ink, radius in ((_EDGE, 13), (colour, 11)):
        cv2.circle(canvas, centre, radius, ink, -1, cv2.LINE_AA)
    corner = centre[0] - width // 2, centre[1] + height // 2 - 1
    cv2.putText(canvas, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def rule_outlines(camera: Camera, ground: Floor | None, on_plan: bool) -> list[tuple[str, np.ndarray]]:
    """Zones and lines by name, as far as they can be brought into metres if `on_plan`, or else into pixels."""
    shapes = [(name, zone, [*zone.polygon, zone.polygon[0]]) for name, zone in camera.zones.items()]
    outlines = []
    for name, rule, corners in (*shapes, *((name, line, [*line.points]) for name, line in camera.lines.items())):
        points = np.array(corners, float)
        if (rule.units == "metres") != on_plan:  # A lens bends straight lines, and a corner may lie behind the camera.
            points = np.linspace(points[:-1], points[1:], 12, axis=1).reshape(-1, 2)
            points = (ground.floor if on_plan else ground.pixels)(points) if ground else points[:0]
        if len(points := points[np.isfinite(points).all(axis=1)]):
            outlines.append((name, points))
    return outlines


def draw_rules(
    canvas: np.ndarray, viewport: Viewport, camera: Camera, ground: Floor | None, only: str | None = None
) -> None:
    for name, points in rule_outlines(camera, ground, viewport.on_plan):
        if only in (None, name):
            cv2.polylines(canvas, [outline := viewport.pixels(points)], False, _RULE, 2, cv2.LINE_AA)
            draw_label(canvas, name, outline.mean(axis=0).astype(int).tolist())
    for name, line in camera.lines.items():
        if only in (None, name):
            _draw_in_side(canvas, viewport, line, ground)


def _draw_in_side(canvas: np.ndarray, viewport: Viewport, line: Line, ground: Floor | None) -> None:
    ends = np.array(line.points)
    along = ends[1] - ends[0]
    aside = np.array([-along[1], along[0]]) / 50
    foot = ends[0] + along / 4
    step = np.array([foot, foot + aside * inward_sign(line) * np.sign(leftward(ends[0], ends[1], foot + aside))])
    if (line.units == "metres") != viewport.on_plan:
        step = (ground.floor if viewport.on_plan else ground.pixels)(step) if ground else step * np.nan
    if np.isfinite(step).all():
        way, start = (step[1] - step[0]) * viewport.scale, viewport.pixels(step[0])
        arrow = np.round([start, start + 20 * way / np.hypot(*way)]).astype(np.int32)
        cv2.polylines(canvas, [arrow], False, _RULE, 2, cv2.LINE_AA)
        draw_arrowhead(canvas, arrow, _RULE)
        draw_label(canvas, "in", (arrow[1] + (12, -8)).tolist())


def draw_scale(canvas: np.ndarray, viewport: Viewport) -> None:
    if viewport.on_plan:
        length_m, bottom = (
            10 ** np.floor(np.log10(viewport.size[0] / 3 / abs(viewport.scale[0]))),
            viewport.size[1] - 12,
        )
        cv2.line(canvas, (12, bottom), (12 + round(length_m * abs(viewport.scale[0])), bottom), (255, 255, 255), 2)
        draw_label(canvas, f"{length_m:,g} m", (14, bottom - 10))


def draw_cone(canvas: np.ndarray, viewport: Viewport, forecast: Forecast, ground: Floor | None) -> None:
    """One object's forecast. Each mode is a cone two standard deviations wide, and the likelier the stronger."""
    ring = 2 * np.column_stack([part(np.linspace(0, 2 * np.pi, 13)) for part in (np.cos, np.sin)])
    outlines = displaced(forecast.paths[0][:, :, None], forecast.covariances[0][:, :, None], ring)
    if forecast.in_metres != viewport.on_plan:
        if not ground:
            return
        outlines = (ground.floor if viewport.on_plan else ground.pixels)(outlines.reshape(-1, 2)).reshape(
            outlines.shape
        )
    chance = np.zeros(canvas.shape[:2], "f4")
    for weight, rings in zip(forecast.weights[0], outlines, strict=True):
        cone = np.zeros(canvas.shape[:2], np.uint8)
        for pair in (rings[step : step + 2].reshape(-1, 2) for step in range(len(rings))):
            if np.isfinite(pair).all():
                cv2.fillConvexPoly(cone, cv2.convexHull(viewport.pixels(pair)), 1)
        chance += weight * cone
    opacity = 0.6 * np.sqrt(chance)
    canvas[:] = cv2.blendLinear(np.full_like(canvas, _CONE), canvas, opacity, 1 - opacity)


def rows_at(rows: Tracks, t: float) -> Tracks:
    """Each object's newest row, if it is recent for the rate of its track."""
    recent = rows.filter(pl.col("t") <= t + 1e-3).with_columns(step_s=pl.col("t").diff().over("track"))
    newest = recent.unique("track", keep="last", maintain_order=True)
    return newest.filter(t - pl.col("t") <= 1.5 * pl.col("step_s").fill_null(0.1))
