"""Which destination is told of which step in an event's life."""

from datetime import timedelta
from typing import Literal

from oddsight.core import schedule
from oddsight.core.findings import CAMERA_KINDS, SEVERITIES, Event
from oddsight.core.watch_settings import Route
from oddsight.events.lifecycle import Transition

MessageType = Literal["new", "update", "end", "test"]
_SENT_WHILE_DISARMED = ("fire", "smoke", *CAMERA_KINDS)


def wants(route: Route, event: Event) -> bool:
    """An event that lasts into a schedule counts as within it."""
    assert event.time
    if SEVERITIES.index(event.severity) < SEVERITIES.index(route.severity):
        return False
    if route.cameras and event.camera not in route.cameras:
        return False
    if route.kinds and event.kind not in route.kinds:
        return False
    latest = event.time + timedelta(seconds=event.end - event.start)
    return not route.schedule or any(schedule.includes(route.schedule, time) for time in (event.time, latest))


def is_disarmed(event: Event, observed_s: float, armed_from_s: float) -> bool:
    """What goes on after arming is sent then. What was over by then is not. Times are seconds since 1970."""
    kinds = {event.kind, *(finding["kind"] for finding in event.findings)}
    return observed_s < armed_from_s and kinds.isdisjoint(_SENT_WHILE_DISARMED)


def follow_up(transition: Transition, every_step: bool) -> MessageType | None:
    """For a destination that has been told of the event."""
    if transition is Transition.ESCALATED:
        return "update"
    if not every_step or transition is Transition.CONTINUED:
        return None
    return "end" if transition.is_final else "update"
