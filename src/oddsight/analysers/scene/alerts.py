"""Decides which of the scene analyser's cues alert. It knows the site, the tracks, the dial, and what is usual here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from oddsight.analysers.base import Analyser, Chunk, Context, Memory
from oddsight.analysers.scene.habits import AlertBudget, Habit
from oddsight.analysers.scene.left_and_removed import LeftAndRemoved
from oddsight.analysers.scene.settings import ALERTS
from oddsight.core import schedule
from oddsight.core.findings import OBJECT_KINDS, RULE_SCORE
from oddsight.core.observations import Observation
from oddsight.core.settings import LEFT_AFTER_S
from oddsight.geometry import boxes

if TYPE_CHECKING:
    from oddsight.core.site import Zone


_HABITUAL_KINDS = ("fall", "smoke", "collision")
"""People lie on a lawn, a chimney smokes, and cyclists stop hard at a line."""


@dataclass
class _Incident:
    kind: str
    box: np.ndarray
    seen_s: float
    is_usual: bool


class SceneAlerts(Analyser):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        size = context.recording.clips[0].size or (1, 1)
        self._objects = LeftAndRemoved(size)
        self._habits = {"change": self._objects.habit} | {kind: Habit(size) for kind in _HABITUAL_KINDS}
        self._budgets = {
            "objects": AlertBudget(ALERTS.objects_dial_share, ALERTS.objects_burst),
            "flow": AlertBudget(ALERTS.flow_dial_share, burst=1),
        }
        start = context.recording.clips[0].start
        self._origin_s = start.timestamp() if start else 0.0
        self._incidents: list[_Incident] = []
        self._flow_s = -np.inf

    def update(self, chunk: Chunk) -> list[Observation]:
        observations = []
        for cue in chunk.cues:
            observations += self._due_objects(chunk, cue.end)
            if cue.kind in _HABITUAL_KINDS:
                observations += self._unless_usual(cue)
            elif cue.signal == "flow":
                observations += self._of_flow(cue)
            else:
                observations += self._of_change(cue, chunk)
        return observations + self._due_objects(chunk, chunk.until_s)

    def memory(self) -> Memory:
        """Its times are since 1970, so that the counts fade and the budgets fill between recordings too."""
        memory = {}
        for kind, habit in self._habits.items():
            memory[f"habit.{kind}"] = habit.counts.copy()
            memory[f"habit.{kind}.time"] = np.array([habit.counted_s + self._origin_s])
        for kind, budget in self._budgets.items():
            memory[f"budget.{kind}"] = budget.findings + np.array([self._origin_s, 0, 0])
        return memory

    def recall(self, memory: Memory) -> None:
        for kind, habit in self._habits.items():
            if f"habit.{kind}.time" in memory:
                habit.counts = memory[f"habit.{kind}"].copy()
                habit.counted_s = memory[f"habit.{kind}.time"].item() - self._origin_s
        for kind, budget in self._budgets.items():
            if f"budget.{kind}" in memory:
                budget.findings = memory[f"budget.{kind}"] - np.array([self._origin_s, 0, 0])

    def _of_change(self, cue: Observation, chunk: Chunk) -> list[Observation]:
        in_own_view = not any(start_s <= cue.end and cue.start < end_s for start_s, end_s in chunk.other_view_spans_s)
        zones = list(self._robbed_zones(cue)) if in_own_view else []
        if not zones:
            camera = self.context.camera
            self._objects.note(cue, camera.left_after_s if camera else LEFT_AFTER_S)
        if cue.confirmed:  # The same change came unconfirmed a moment ago.
            return []
        removal = replace(cue, is_cue=False, confirmed=True, kind="object-removed", signal="object-removed")
        return [replace(removal, zone=zone, score=RULE_SCORE, measured=0, usual=0, unit="") for zone in zones]

    def _robbed_zones(self, change: Observation) -> Iterator[str]:
        """Something has gone from within the outline, or much of it is no longer what it was."""
        assert change.region
        camera, region = self.context.camera, shapely.box(*change.region)
        for name, zone in camera.zones.items() if camera and change.signal != "appeared" else ():
            if zone.kind == "protected" and self._is_watched(zone, change.end):
                outline = shapely.Polygon(zone.polygon)
                shared = outline.intersection(region).area
                is_within = change.signal == "vanished" and shared > ALERTS.protected_share * region.area
                if is_within or shared > ALERTS.protected_share * outline.area:
                    yield name

    def _is_watched(self, zone: Zone, t: float) -> bool:
        """A rule holds wherever the time is not known."""
        clip, offset_s = self.context.recording.clip_at(t)
        time, site = clip.wall_time(t - offset_s), self.context.site
        return time is None or schedule.holds_at(zone.schedule, time, site.timezone if site else None)

    def _due_objects(self, chunk: Chunk, until_s: float) -> list[Observation]:
        due, site = self._objects.due(chunk.tracks, until_s), self.context.site
        kinds = site.recognition(self.context.recording.camera)[0] if site and due else OBJECT_KINDS
        return [one for one in due if one.kind in kinds and self._is_affordable(one, "objects")]

    def _unless_usual(self, cue: Observation) -> list[Observation]:
        """One incident may be found several times, as when a person stirs or is hidden. It counts once."""
        box = np.array(cue.region)
        self._incidents = [one for one in self._incidents if cue.end - one.seen_s < ALERTS.incident_gap_s]
        same = (one for one in self._incidents if one.kind == cue.kind and boxes.iou(box[None], one.box[None]) > 0)
        if (incident := next(same, None)) is None:
            is_usual = self._habits[cue.kind].add(box, cue.end) >= ALERTS.usual_incidents
            self._incidents.append(incident := _Incident(cue.kind, box, cue.end, is_usual))
        incident.box, incident.seen_s = box, cue.end
        return [] if incident.is_usual else [replace(cue, is_cue=False)]

    def _of_flow(self, cue: Observation) -> list[Observation]:
        if not (cue.confirmed and cue.score >= ALERTS.flow_score and cue.measured >= ALERTS.flow_ratio):
            return []
        is_new, self._flow_s = cue.end - self._flow_s > ALERTS.flow_gap_s, cue.end
        return [replace(cue, is_cue=False)] if is_new and self._is_affordable(cue, "flow") else []

    def _is_affordable(self, observation: Observation, budget: str) -> bool:
        return self._budgets[budget].allows(observation.score, observation.end, self.context.alerts_per_day)
