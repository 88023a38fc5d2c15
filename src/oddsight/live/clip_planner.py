"""Decides which stretch of time each live event's clip shows, and when it can be cut."""

from dataclasses import dataclass
from math import inf

from oddsight.core.findings import Event
from oddsight.core.watch_settings import Watch
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.events.settings import EVENTS
from oddsight.live.settings import LIVE

_UNHEARD_S = EVENTS.progress_every_s + EVENTS.review_every_s


@dataclass
class _Plan:
    event: Event
    from_s: float
    is_final: bool = False
    cut_until_s: float = inf
    """Infinite until its clip is cut."""


def clip_span_s(start_s: float, end_s: float, watch: Watch) -> tuple[float, float]:
    """What the clip shows of something that lasted so long."""
    return start_s - watch.before_s, min(end_s + watch.after_s, start_s + LIVE.longest_clip_s)


class ClipPlanner:
    def __init__(self) -> None:
        self._plans: dict[str, _Plan] = {}

    def update(self, update: EventUpdate) -> None:
        event = update.event
        if update.transition is Transition.MERGED:
            del self._plans[event.id]
            return
        plan = self._plans.setdefault(event.id, _Plan(event, event.start))
        # The clip is to show what the event is named for, so it is cut again if that began late.
        begun_s = event.findings[0]["start"]
        if event.kind != plan.event.kind and begun_s > min(plan.cut_until_s, plan.from_s + LIVE.longest_clip_s / 2):
            plan.from_s, plan.cut_until_s = begun_s, inf
        plan.event, plan.is_final = event, update.transition.is_final

    def due(self, now_s: float, watch: Watch) -> list[tuple[Event, float, float]]:
        """The events whose footage is now complete, each with its clip's start and end."""
        due = []
        for plan in list(self._plans.values()):
            latest_s = plan.from_s + LIVE.longest_clip_s
            from_s, until_s = clip_span_s(plan.from_s, plan.event.end, watch)
            # An event that only goes on is not reported at once, so wait until that would have been heard.
            settled_s = min(max(until_s, plan.event.end + _UNHEARD_S), latest_s)
            if plan.cut_until_s == inf and (now_s >= settled_s or plan.is_final):
                plan.cut_until_s = min(until_s, now_s)
                due.append((plan.event, from_s, plan.cut_until_s))
            if plan.is_final:
                del self._plans[plan.event.id]
        return due
