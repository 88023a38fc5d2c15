"""What the event tracker holds: runs of observations, and the incidents that they make up."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from oddsight.core.findings import Event
from oddsight.core.observations import RULES, Observation
from oddsight.events.settings import EVENTS


@dataclass(eq=False, slots=True)
class Run:
    """Repeated observations of one thing. It is pending until it has an incident, and then it is a finding."""

    start: float
    last: Observation
    peak: Observation
    """The first with the highest score."""
    incident: Incident | None = None
    detected: bool = False
    """Whether any of it rests on a fresh detection."""
    grown_measure: float | None = None
    """The most that was measured since the peak, where that goes on growing."""

    def summary(self) -> Observation:
        """The observation that stands for it."""
        return self.peak if self.grown_measure is None else replace(self.peak, measured=self.grown_measure)

    @property
    def memory_s(self) -> float:
        """How long its incident waits for more."""
        return EVENTS.spot_memory_s if self.last.region else EVENTS.track_memory_s

    def add(self, observation: Observation) -> None:
        self.last = observation
        self.detected |= observation.detected
        if observation.score > self.peak.score:
            self.peak, self.grown_measure = observation, None
        elif _measure_grows(observation):
            self.grown_measure = max(observation.measured, self.grown_measure or self.peak.measured)


def _measure_grows(observation: Observation) -> bool:
    """A broken rule, or a person down, has one score while the stay or the count grows. A warning keeps its first."""
    return observation.grows or (observation.source == RULES and observation.kind != "zone-approach")


class State(Enum):
    OPEN = auto()
    ENDED = auto()
    MERGED = auto()
    """It has become part of an incident that opened earlier."""


@dataclass(eq=False)
class Incident:
    id: str
    number: int
    """In the order of opening."""
    end: float
    runs: list[Run] = field(default_factory=list)
    state: State = State.OPEN
    merged_into: Incident | None = None
    reported: Event | None = None
    """Its event as it was last reported."""
    reported_end: float = 0.0
    reported_s: float = 0.0
    reviewed_s: float = 0.0

    def add(self, run: Run) -> None:
        run.incident = self
        self.runs.append(run)
        self.end = max(self.end, run.last.end)

    def absorb(self, other: Incident) -> None:
        for run in other.runs:
            self.add(run)
        other.state, other.merged_into = State.MERGED, self

    def survivor(self) -> Incident:
        incident = self
        while incident.merged_into:
            incident = incident.merged_into
        return incident
