"""Frames to track states: the detector on key frames, and optical flow between them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from oddsight.core.frame import (
    BAGS,
    CYCLES,
    FAMILIES,
    FAMILY_OF_LABEL,
    LABELS,
    NO_CLASS,
    VEHICLES,
    Detections,
    OpenView,
    Size,
)
from oddsight.core.pose import PoseNetwork
from oddsight.core.scene import Objects, People
from oddsight.detection.key_frames import KeyFrames
from oddsight.detection.motion import MotionResult, SkippedFrame
from oddsight.detection.scheduler import DetectorScheduler
from oddsight.geometry import boxes
from oddsight.tracking import appearance, flow, pose_schedule
from oddsight.tracking.association import associate
from oddsight.tracking.settings import TRACKING
from oddsight.tracking.state_log import TrackStateLog
from oddsight.tracking.target import PERSON_LABEL, Target, boxes_of
from oddsight.tracking.unclassified import unclassified


@dataclass(frozen=True, slots=True)
class _Detection:
    box: np.ndarray
    label: int
    confidence: float
    appearance: np.ndarray
    crowded: bool
    """Whether it overlaps another person, which makes its box and its appearance less reliable."""


class Tracker:
    def __init__(self, size: Size, open_view: OpenView, pose: Callable[[], PoseNetwork] | None = None) -> None:
        """`pose` opens the pose network. It is not called until there is a target."""
        self._size, self._pose = size, pose
        self._scheduler = DetectorScheduler(open_view)
        self._key_frames = KeyFrames()
        self._targets: list[Target] = []
        self._next_id = 1
        self._previous: MotionResult | None = None
        self._last_key_frame: MotionResult | None = None
        self._quiet_s = 0.0
        """When the gate last saw no motion at all."""
        self._scene_changed = False
        """Whether the whole picture has changed since the last key frame."""
        self._log = self._new_log()

    def update(self, item: MotionResult | SkippedFrame) -> None:
        if isinstance(item, MotionResult):
            self._step(item)
        frame = item.frame if isinstance(item, MotionResult) else item
        ahead_s = frame.t - self._previous.frame.t if self._previous else 0.0
        for target in self._visible():
            # A car that has always been parked needs only the rows that will show where it stood, if it leaves.
            if target.moved or not target.parked or target.detected_s == frame.t or target.is_tentative(frame.t):
                self._log.add(target, frame.index, frame.t, ahead_s)

    @property
    def has_track_states(self) -> bool:
        return bool(self._log)

    def track_states(self) -> pl.DataFrame:
        """Those since the last call."""
        table = self._log.table()
        self._log = self._new_log()
        return table

    def no_track_states(self) -> pl.DataFrame:
        """A table with the columns of `track_states`, and no rows."""
        return self._new_log().table()

    def people(self, t: float) -> People:
        targets = [target for target in self._visible() if target.is_person]
        if not targets:
            return People()
        return People(
            np.array([target.id for target in targets]),
            boxes_of(targets),
            np.array([target.joints for target in targets]),
            np.array([target.undetected_s(t) for target in targets]),
            np.array([target.has_track for target in targets]),
        )

    def objects(self) -> Objects:
        targets = [target for target in self._visible() if not target.is_person]
        return Objects(
            np.array([target.id for target in targets], int),
            boxes_of(targets),
            np.array([target.label for target in targets], int),
            np.array([target.has_track for target in targets], bool),
        )

    def _new_log(self) -> TrackStateLog:
        return TrackStateLog(with_poses=self._pose is not None)

    def _visible(self) -> list[Target]:
        return [target for target in self._targets if not target.lost]

    def _active(self) -> list[Target]:
        """The targets that need optical flow and the detector."""
        return [target for target in self._targets if not (target.lost or target.stationary)]

    def _step(self, motion: MotionResult) -> None:
        self._scene_changed |= motion.scene_changed
        if self._previous is not None and self._targets:
            self._predict(self._previous, motion)
        self._previous = motion
        if not (motion.moving or self._scene_changed):
            self._quiet_s = motion.frame.t
        if motion.is_late:
            return
        self._watch_for_small_motions(motion)
        uncertainty = max((target.uncertainty for target in self._active()), default=0.0)
        if self._key_frames.due(motion, boxes_of(self._visible()), 1.0 if self._scene_changed else uncertainty):
            self._detect(motion)
        if self._pose and self._targets:
            pose_schedule.update_poses(self._pose(), motion, self._visible())

    def _predict(self, previous: MotionResult, now: MotionResult) -> None:
        """Move every target on to this frame, and forget those that have been lost for too long."""
        step_s = now.frame.t - previous.frame.t
        for target in self._targets:
            target.check_template(now)
            if target.lost:
                target.coast(step_s)
        for target in self._active():
            if target.parked:
                target.uncertainty += step_s * TRACKING.uncertainty_per_s
        if active := [target for target in self._active() if not target.parked]:
            expected = np.array([target.velocity for target in active]) * step_s
            shifts, agreements = flow.follow(previous, now, boxes_of(active), expected)
            for target, shift, agreement in zip(active, shifts, agreements.tolist(), strict=True):
                target.follow_flow(shift, agreement, step_s)
                target.keep_cut_edge(self._size[1])
                if not (target.moved or target.is_person):
                    target.moved = target.departure.has_left(now, shift)
            for target, share in zip(active, boxes.share_in_frame(boxes_of(active), self._size), strict=True):
                target.lost = share < TRACKING.in_frame_share
        self._targets = [target for target in self._targets if not self._has_expired(target, now.frame.t)]

    def _watch_for_small_motions(self, motion: MotionResult) -> None:
        people = [target for target in self._visible() if target.is_person]
        for target in people:
            if not (target.moved or target.small_motions.seen):
                # Those who are lost count too: what stirs there is most likely a part of them, behind something.
                others = [other for other in self._targets if other is not target and (other.moved or other.has_track)]
                passers_by = boxes_of([other for other in others if not other.stationary])
                target.small_motions.update(motion, target.box, passers_by, boxes_of(people))

    def _has_expired(self, target: Target, t: float) -> bool:
        if not target.lost:
            return False
        at_edge = boxes.share_in_frame(target.box, self._size) < TRACKING.at_edge_share
        return t - target.detected_s > (TRACKING.lost_at_edge_kept_s if at_edge else TRACKING.lost_kept_s)

    def _detect(self, motion: MotionResult) -> None:
        """A key frame: run the detector, update the targets that it finds or misses, and begin new ones."""
        t, bgr = motion.frame.t, motion.frame.bgr()
        is_sweep = self._key_frames.is_sweep(motion) or self._scene_changed
        if is_sweep:
            self._scheduler.forget_background()
        sought, regions = self._search_regions(motion, is_sweep)
        found = self._scheduler.detect(motion, bgr, regions)
        appearances = appearance.describe(motion, bgr, found.boxes)
        detections = _each_detection(found, appearances)
        # When the lights go on or the camera turns to infrared, everyone's appearance changes.
        matches = associate(self._targets, found, None if self._scene_changed else appearances, motion.frame)

        was_needed = any(_has_drifted(target, detections[index]) for index, target in matches.items())
        for index, target in matches.items():
            self._update_matched(target, detections[index], t)
        for target in sought:
            if target.detected_s < t and target.label != NO_CLASS:
                target.miss(motion, bgr, found.boxes[FAMILY_OF_LABEL[found.labels] == target.family])
        for index, detection in enumerate(detections):
            if index not in matches and self._may_begin_track(detection, motion, is_sweep):
                target = self._begin_track(detection, motion)
                was_needed |= target.began_moving and target.family != FAMILIES.index(BAGS)
        self._follow_unclassified(motion, bgr, found.boxes[found.confidence >= TRACKING.new_vehicle_confidence])

        for target in self._visible():
            target.take_template_if_still(motion)
        self._targets.sort(key=lambda target: (target.lost, not target.has_track, target.id))
        del self._targets[TRACKING.max_targets :]
        self._scene_changed, self._last_key_frame = False, motion
        self._key_frames.record(motion, boxes_of(self._visible()), was_needed)

    def _follow_unclassified(self, motion: MotionResult, bgr: np.ndarray, detected: np.ndarray) -> None:
        """Targets with no class are kept by the blobs that nothing else explains."""
        others = [target for target in self._visible() if target.label != NO_CLASS]
        blobs = unclassified(motion, self._last_key_frame or motion, np.concatenate([detected, boxes_of(others)]))
        targets = [target for target in self._visible() if target.label == NO_CLASS]
        costs = 1 - boxes.iou(blobs.boxes, boxes_of(targets))
        matches = dict(boxes.match(costs, 1 - TRACKING.unclassified_iou))
        for index, blob in enumerate(_each_detection(blobs, appearance.describe(motion, bgr, blobs.boxes))):
            if index in matches:
                targets[matches[index]].observe(blob.box, NO_CLASS, 0.0, motion.frame.t)
            else:
                self._begin_track(blob, motion)
        self._targets = [one for one in self._targets if one.label != NO_CLASS or one.detected_s == motion.frame.t]

    def _search_regions(self, motion: MotionResult, is_sweep: bool) -> tuple[list[Target], np.ndarray]:
        """The targets to detect again, and the regions for the detector: their boxes, and any new motion."""
        active = self._active()
        tracked = boxes_of(active)
        blobs = motion.motion_apart_from(np.empty((0, 4)))
        blobs = blobs[boxes.total_covered(blobs, tracked) < TRACKING.tracked_blob_share]
        uncertainties = np.array([target.uncertainty for target in active])
        is_sought = (uncertainties >= TRACKING.redetect_uncertainty) | is_sweep
        # A target that flow still holds well is left out, unless it touches one of the regions.
        is_sought |= boxes.total_covered(tracked, np.concatenate([blobs, tracked[is_sought]])) > 0
        sought = [active[index] for index in np.flatnonzero(is_sought)]
        return sought, np.concatenate([blobs, tracked[is_sought]])

    def _update_matched(self, target: Target, detection: _Detection, t: float) -> None:
        box = detection.box
        if detection.crowded or detection.confidence < TRACKING.sure_confidence:
            size = boxes.sizes(box + TRACKING.size_inertia_share * (target.box - box))
            box = boxes.from_centres(boxes.centres(box), size)
        target.observe(box, detection.label, detection.confidence, t)
        share = 0.0 if detection.crowded else max(1 / target.hits, TRACKING.min_appearance_update_share)
        share = 1.0 if self._scene_changed else np.float64(share)  # The running mean is kept in double precision.
        target.appearance = appearance.blend(target.appearance, detection.appearance, share)

    def _may_begin_track(self, detection: _Detection, motion: MotionResult, is_sweep: bool) -> bool:
        in_foreground = motion.foreground_share(detection.box) > TRACKING.new_clear_foreground_share
        is_clear = in_foreground and not detection.crowded
        needed = TRACKING.new_clear_track_confidence if is_clear else TRACKING.new_track_confidence
        if is_sweep and not detection.crowded:
            needed = min(needed, TRACKING.new_swept_track_confidence)
        if LABELS[detection.label] in VEHICLES:
            needed = TRACKING.new_vehicle_confidence
        if self._has_rider(detection):
            needed = TRACKING.new_ridden_track_confidence
        return detection.confidence >= needed and not self._is_behind_a_target(detection, motion.frame.t)

    def _has_rider(self, detection: _Detection) -> bool:
        if LABELS[detection.label] not in CYCLES:
            return False
        people = boxes_of([target for target in self._visible() if target.is_person and not target.stationary])
        return bool(boxes.covered(detection.box[None], people).max(initial=0) > TRACKING.ridden_share)

    def _is_behind_a_target(self, detection: _Detection, t: float) -> bool:
        """Such a box is as often a part of that target as someone else, so its track waits until it comes out."""
        family = FAMILY_OF_LABEL[detection.label]
        in_front = [
            target
            for target in self._targets
            if target.family == family and target.detected_s == t and target.confirmed
        ]
        most = TRACKING.new_hidden_vehicle_share if LABELS[detection.label] in VEHICLES else TRACKING.new_hidden_share
        return bool(boxes.covered(detection.box[None], boxes_of(in_front)).max(initial=0) > most)

    def _begin_track(self, detection: _Detection, motion: MotionResult) -> Target:
        t = motion.frame.t
        entered_s = max(self._key_frames.last_s, self._quiet_s - TRACKING.lead_before_motion_s, t - TRACKING.max_lead_s)
        target = Target(
            self._next_id,
            detection.box,
            detection.appearance,
            detected_s=t,
            lead_s=t - entered_s,
            began_moving=motion.foreground_share(detection.box) > TRACKING.new_moving_foreground_share,
        )
        # A new box in a row of parked cars is most likely one of them, seen another way.
        parked = boxes_of([other for other in self._targets if other.was_parked and not other.moved])
        target.was_parked = bool(boxes.total_covered(detection.box[None], parked)[0] > TRACKING.among_parked_share)
        target.observe(detection.box, detection.label, detection.confidence, t)
        self._targets.append(target)
        self._next_id += 1
        return target


def _has_drifted(target: Target, detection: _Detection) -> bool:
    apart_px = np.hypot(*boxes.centres(detection.box - target.box))
    return target.moved and not target.lost and bool(apart_px > TRACKING.drifted_heights * target.scale_px)


def _each_detection(found: Detections, appearances: np.ndarray) -> list[_Detection]:
    inside_people = boxes.covered(found.boxes, found.boxes) * (found.labels == PERSON_LABEL)
    np.fill_diagonal(inside_people, 0)
    crowded = inside_people.max(axis=1, initial=0) > TRACKING.crowded_share
    columns = found.boxes, found.labels, found.confidence, appearances, crowded
    return [_Detection(*row) for row in zip(*columns, strict=True)]
