"""Which findings are one incident."""

from math import dist

from oddsight.core.findings import SLOW_KINDS
from oddsight.core.observations import RULES, Observation
from oddsight.events.incidents import Incident, Run
from oddsight.events.settings import EVENTS


def related_incidents(run: Run, incidents: list[Incident]) -> list[Incident]:
    """Those of the open `incidents`, other than its own, with a finding that belongs with this run."""
    others = [incident for incident in incidents if incident is not run.incident]
    if not others:
        return []
    stampede = run.last.kind == "running" and _runners(run, incidents) >= EVENTS.stampede_people
    return [incident for incident in others if any(_related(run, other, stampede) for other in incident.runs)]


def is_due_for_grouping(run: Run, observation: Observation) -> bool:
    """Whether to look for related incidents again, as `observation` is added to a finding."""
    if observation.kind in SLOW_KINDS and observation.end - run.start > EVENTS.confirmed_gap_s:
        return False  # Someone who lingers is grouped as they begin, or else every passer-by would join them.
    return observation.end // EVENTS.group_every_s != run.last.end // EVENTS.group_every_s


def is_same_case(one: Observation, other: Observation) -> bool:
    return one.case is not None and one.case == other.case


def _runners(run: Run, incidents: list[Incident]) -> int:
    since_s = run.last.end - EVENTS.confirmed_gap_s
    latest = [run.last, *(other.last for incident in incidents for other in incident.runs)]
    return len({one.track for one in latest if one.kind == "running" and one.end >= since_s})


def _related(run: Run, earlier: Run, stampede: bool) -> bool:
    now, other = run.last, earlier.last
    if now.track is not None and now.track == other.track:
        return True
    alike = now.kind == other.kind and now.zone == other.zone
    if alike and is_same_case(now, other):
        return True
    if now.end - other.end > EVENTS.confirmed_gap_s:
        return False
    if alike and (now.kind == "unusual-time" or stampede or now.is_crowd or other.is_crowd):
        return True
    if _is_a_thing(now) or _is_a_thing(other) or now.place is None or other.place is None:
        return False  # A fire, or a thing that a user named, has nothing to do with whoever is near it.
    reach_heights = EVENTS.alike_heights if alike else EVENTS.touching_heights
    if _lasts(now) or _lasts(other):
        # Those who break a rule or linger together are one incident. Whoever follows later is another.
        if abs(run.start - earlier.start) > EVENTS.together_s:
            return False
        reach_heights = EVENTS.touching_heights
    return dist(now.place[:2], other.place[:2]) <= reach_heights * max(now.place.height, other.place.height)


def _is_a_thing(observation: Observation) -> bool:
    return observation.track is None and not observation.of_people


def _lasts(observation: Observation) -> bool:
    return observation.source == RULES or observation.kind in SLOW_KINDS
