"""Decides what the detector is shown: the picture at which size, and which tiles of it enlarged."""

from collections import deque

import numpy as np

from oddsight.core.frame import (
    FAMILY_OF_LABEL,
    LABELS,
    PERSON,
    Detections,
    DetectorView,
    OpenView,
    Size,
    scaled_to_area,
)
from oddsight.detection.motion import MotionResult
from oddsight.detection.orientation import Orientation, TurnedView
from oddsight.detection.settings import DETECTION
from oddsight.geometry import boxes

_TILES = np.array([(x, y, x + 0.5, y + 0.5) for y in (0, 0.25, 0.5) for x in (0, 0.25, 0.5)])
"""Nine overlapping quarters, as shares of the picture."""
_WHOLLY_INSIDE_SHARE = 0.99


class DetectorScheduler:
    def __init__(self, open_view: OpenView) -> None:
        self._open_view = open_view
        self._views: dict[tuple[int | None, int], DetectorView] = {}
        """By tile and turns. The tile `None` is the whole picture."""
        self._orientation = Orientation()
        self._working_area_px = DETECTION.working_areas_px[1]
        self._person_heights_px: deque[float] = deque(maxlen=DETECTION.height_sample_count)
        self._tile_detected_s = np.full(len(_TILES), -np.inf)

    def forget_background(self) -> None:
        """Drop what the detector has cached, so that it next sees the whole picture."""
        self._views.clear()

    def detect(self, motion: MotionResult, bgr: np.ndarray, regions: np.ndarray) -> Detections:
        """The objects that touch `regions`. The first time, and after `forget_background`, all objects."""
        frame = motion.frame
        is_first = not self._views
        working_size = scaled_to_area(frame.size, self._working_area_px, frame.pixel_aspect)
        padded = _padded(regions, frame.size[1])
        found = self._view(None).detect(bgr, padded, working_size)
        scale = working_size[1] / frame.size[1]
        if scale < DETECTION.tile_below_scale:
            small = padded[boxes.heights(regions) * scale < DETECTION.small_region_px]
            large = found.boxes[boxes.heights(found.boxes) * scale >= DETECTION.large_object_px]
            unexplained = small[boxes.total_covered(small, large) < DETECTION.explained_share]
            found = self._with_tiles(motion, bgr, unexplained, found)
        if not is_first:
            found = found[boxes.total_covered(found.boxes, padded) > DETECTION.in_region_share]
        found = _without_duplicates(self._with_turned(motion, bgr, regions, found, working_size))
        self._fit_area_to_people(found, frame.size[0] * frame.size[1] * frame.pixel_aspect)
        return found

    def _view(self, tile: int | None, turns: int | None = None) -> DetectorView:
        key = tile, self._orientation.turns if turns is None else turns
        if key not in self._views:
            self._views[key] = TurnedView(self._open_view(), key[1])
        return self._views[key]

    def _with_turned(
        self, motion: MotionResult, bgr: np.ndarray, regions: np.ndarray, found: Detections, working_size: Size
    ) -> Detections:
        """Look for people in a turned picture, in the large regions where nothing sure was found."""
        frame = motion.frame
        self._orientation.record_usual(len(_sure_people(found)))
        sure = found.boxes[found.confidence > DETECTION.sure_confidence]
        is_large = boxes.sizes(regions).max(axis=1) >= DETECTION.turned_region_share * min(frame.size)
        unexplained = regions[is_large & (boxes.total_covered(regions, sure) < DETECTION.explained_share)]
        turns = self._orientation.turns_to_try(frame.t)
        if turns is None or not len(unexplained) or motion.is_overloaded:
            return found
        padded = _padded(unexplained, frame.size[1])
        people = _sure_people(self._view(None, turns).detect(bgr, padded, working_size))
        people = people[boxes.total_covered(people.boxes, padded) > DETECTION.in_region_share]
        people = people[boxes.total_covered(people.boxes, sure) < DETECTION.explained_share]
        self._orientation.record_tried(len(people), frame.t)
        return Detections.joined([found, people])

    def _with_tiles(self, motion: MotionResult, bgr: np.ndarray, small: np.ndarray, found: Detections) -> Detections:
        """Detect again, at twice the size, in the tiles that hold the most of the `small` regions."""
        frame = motion.frame
        tiles = np.round(_TILES * boxes.both_corners(frame.size))
        working_size = scaled_to_area(frame.size, DETECTION.working_areas_px[-1], frame.pixel_aspect)
        for _ in range(DETECTION.max_tiles_per_key_frame):
            inside = boxes.covered(boxes.clipped(small, frame.size), tiles) > _WHOLLY_INSIDE_SHARE
            if not inside.any():
                break
            tile = self._next_tile(inside.sum(axis=0), frame.t)
            regions, small = small[inside[:, tile]], small[~inside[:, tile]]
            origin = boxes.both_corners(tiles[tile, :2])
            in_tile = self._view(tile).detect(motion.patch(bgr, tiles[tile]), regions - origin, working_size)
            in_tile = Detections(in_tile.boxes + origin, in_tile.labels, in_tile.confidence)
            in_tile = in_tile[boxes.total_covered(in_tile.boxes, regions) > DETECTION.in_region_share]
            elsewhere = found[boxes.total_covered(found.boxes, regions) <= DETECTION.replaced_share]
            found = Detections.joined([elsewhere, in_tile])
        return found

    def _next_tile(self, region_counts: np.ndarray, t: float) -> int:
        """Waiting raises a tile's priority, so that none is starved."""
        waited_s = np.minimum(t - self._tile_detected_s, DETECTION.max_tile_wait_s)
        tile = int((region_counts * (1 + waited_s)).argmax())
        self._tile_detected_s[tile] = t
        return tile

    def _fit_area_to_people(self, found: Detections, source_area_px: float) -> None:
        """Choose the working area at which the smaller people, the lower quartile, have the best height."""
        is_sure_person = (found.labels == LABELS.index(PERSON)) & (found.confidence > DETECTION.sure_confidence)
        heights_px = self._person_heights_px
        heights_px.extend(boxes.sizes(found.boxes[is_sure_person]).max(axis=1))
        if len(heights_px) < DETECTION.min_height_sample_count:
            return
        low_height_px = sorted(heights_px)[len(heights_px) // 4]
        ideal_area_px = source_area_px * (DETECTION.best_person_height_px / low_height_px) ** 2
        areas_px = np.array(DETECTION.working_areas_px)
        misfit = np.abs(np.log(areas_px / ideal_area_px))
        misfit[areas_px == self._working_area_px] -= DETECTION.area_hysteresis_log_ratio
        self._working_area_px = DETECTION.working_areas_px[misfit.argmin()]


def _sure_people(found: Detections) -> Detections:
    return found[(found.labels == LABELS.index(PERSON)) & (found.confidence >= DETECTION.turned_confidence)]


def _padded(regions: np.ndarray, frame_height_px: int) -> np.ndarray:
    heights = np.minimum(boxes.heights(regions), DETECTION.margin_height_limit_share * frame_height_px)
    margins = boxes.both_corners(heights[:, None] * DETECTION.region_margins_heights)
    return regions + margins * (-1, -1, 1, 1)


def _without_duplicates(found: Detections) -> Detections:
    """Non-maximum suppression within each family of labels."""
    found = found[np.argsort(-found.confidence, kind="stable")]
    family = FAMILY_OF_LABEL[found.labels]
    overlapping = boxes.iou(found.boxes, found.boxes) > DETECTION.duplicate_iou
    # An unsure box inside or around a better one is a part of that object, or two objects taken for one.
    inside = boxes.covered(found.boxes, found.boxes)
    nested = (np.maximum(inside, inside.T) > DETECTION.nested_share) & (found.confidence < DETECTION.sure_confidence)
    duplicate = (overlapping | nested) & (family[:, None] == family)
    keep = np.ones(len(found), bool)
    for index in range(len(found)):
        if keep[index]:
            keep[index + 1 :] &= ~duplicate[index, index + 1 :]
    return found[keep]
