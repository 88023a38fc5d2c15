"""The life cycle of events, from observations whose truth is known."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from servers import Receiver

from oddsight.core.observations import ACTIONS, RULES, TRAJECTORY, Observation, Place
from oddsight.core.tracks import Clip, Recording
from oddsight.events.lifecycle import EventTracker, Transition
from oddsight.events.summary import EventBuilder
from oddsight.notify import routing
from oddsight.notify.transports import notifiers
from oddsight.store.rows import Entry

OPENED, ESCALATED, CHANGED, CONTINUED, ENDED, MERGED = Transition


def seen(kind, t, track=1, x=100):
    return Observation(ACTIONS, kind, t, t, 11, track=track, region=(x, 100, x + 80, 200), reason=f"Looks like {kind}")


def rule(kind, t, track=1, x=100):
    return Observation(RULES, kind, t, t, 12, track=track, place=Place(x, 200, 100), zone="z", reason=kind)


def surprise(kind, t, track=1, x=100):
    place = Place(x, 200, 100)
    return Observation(TRAJECTORY, kind, t, t, 6, confirmed=False, track=track, place=place, reason=kind)


def updates_of(observations, every_s=0.5, step_s=0.1):
    tracker = EventTracker(EventBuilder(Recording((Clip("a", "a", np.zeros(1)),), (0.0,), pl.DataFrame())))
    waiting, updates, now_s = sorted(observations, key=lambda one: one.end), [], 0
    while waiting:
        now_s += every_s
        due, waiting = [one for one in waiting if one.end <= now_s], [one for one in waiting if one.end > now_s]
        updates += tracker.update(due, [step_s] * len(due), now_s)
    return updates + tracker.finish(now_s)


def events_of(*arguments, **options):
    ended = [update.event for update in updates_of(*arguments, **options) if update.transition is ENDED]
    return sorted(ended, key=lambda event: (event.start, event.id))


@pytest.mark.parametrize("track", [1, 2, None])
def test_two_falls_far_apart_in_time_are_two_events(track):
    first, second = events_of([seen("fall", 5), seen("fall", 205, track)])
    assert (first.start, second.start) == (5, 205) and first.id != second.id


@pytest.mark.parametrize(
    ("first", "second", "transition"),
    [
        (seen("fight", 1), seen("firearm", 3), ESCALATED),
        (seen("firearm", 1), seen("fight", 3), ESCALATED),
        (rule("zone-entry", 1), seen("fall", 3), ESCALATED),
        (rule("zone-entry", 1), seen("ladder", 3), ESCALATED),
        (rule("line-crossing", 1), rule("zone-entry", 3), CHANGED),
        (seen("fight", 1), seen("fight", 3, track=2), CHANGED),
        (seen("fight", 1), seen("fight", 3), CONTINUED),
    ],
)
def test_a_phone_hears_of_each_new_danger_and_of_nothing_else(first, second, transition):
    assert [update.transition for update in updates_of([first, second])] == [OPENED, transition, ENDED]
    assert bool(routing.follow_up(transition, every_step=False)) == (transition is ESCALATED)


def test_a_notification_names_every_danger():
    (event,) = events_of([seen("fight", 1), seen("firearm", 3), rule("zone-entry", 3)])
    with Receiver() as receiver:
        dated = Entry(replace(event, time=datetime.now(UTC)), open=True)
        notifiers(f"json://{receiver.place}/phone", lambda _: None)[0].send({"event": dated.as_json()})
        (message,) = receiver.messages("/phone")
    assert message["title"] == "Firearm at a"
    assert message["message"].splitlines()[:-1] == ["Looks like firearm", "Looks like fight"]


@pytest.mark.parametrize(("step_s", "count"), [(0.1, 0), (2, 1)])
def test_repeats_two_seconds_apart_count_only_where_frames_are_that_sparse(step_s, count):
    assert len(events_of([surprise("running", t) for t in (2, 4, 6)], step_s=step_s)) == count


@pytest.mark.parametrize(("kind", "of_people", "count"), [("fight", True, 1), ("fire", False, 2)])
def test_with_no_track_only_what_people_do_joins_a_fall_beside_it(kind, of_people, count):
    assert len(events_of([seen("fall", 1), replace(seen(kind, 2, track=None), of_people=of_people)])) == count


def test_the_later_of_two_incidents_is_merged_into_the_earlier():
    apart = [seen("fight", 1, 1, x=0), seen("fight", 2, 2, x=900)]
    updates = updates_of([*apart, seen("fight", 4, 2, x=0)])
    assert [update.transition for update in updates] == [OPENED, OPENED, MERGED, CHANGED, ENDED]
    assert updates[2].event.id == updates[1].event.id != updates[2].merged_into == updates[0].event.id
    assert (updates[-1].event.id, updates[-1].event.tracks) == (updates[0].event.id, [1, 2])


MAKERS = [(seen, "fight"), (seen, "fire"), (rule, "zone-entry"), (surprise, "running"), (surprise, "stationary")]
BURSTS = st.tuples(
    st.sampled_from(MAKERS), st.floats(0, 200), st.integers(1, 30), st.integers(1, 4), st.sampled_from([0, 90, 700])
)


@given(st.lists(BURSTS, max_size=12), st.floats(0.2, 40))
def test_chunks_change_no_event_and_each_event_opens_once_and_ends_once(bursts, every_s):
    observations = [
        make(kind, start_s + index / 5, track, x)
        for (make, kind), start_s, count, track, x in bursts
        for index in range(count)
    ]
    assert events_of(observations, every_s) == events_of(observations, 1000)
    lives = {}
    for update in updates_of(observations, every_s):
        lives.setdefault(update.event.id, []).append(update.transition)
    for first, *between, last in lives.values():
        assert first is OPENED and last.is_final and set(between) <= {ESCALATED, CHANGED, CONTINUED}
