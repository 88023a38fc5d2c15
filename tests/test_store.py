"""The store, on SQLite and on PostgreSQL, and what the dispatcher makes of events."""

import re
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
import scenes
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from servers import Receiver, until

from oddsight.analysers.trajectory.density.online import OnlineModel
from oddsight.core.errors import Outdated, SettingError
from oddsight.core.observations import RULES, TRAJECTORY, Observation, Place
from oddsight.core.tracks import Clip, Recording
from oddsight.core.watch_settings import Route
from oddsight.events.incidents import Run
from oddsight.events.lifecycle import EventUpdate, Transition
from oddsight.formats.site_file import parse_site
from oddsight.live.dispatcher import EventDispatcher
from oddsight.live.health import camera_event
from oddsight.notify import routing
from oddsight.notify.delivery import DeliveryWorker
from oddsight.notify.transports import Webhook
from oddsight.store import retention, schema
from oddsight.store.database import Database, StoreError
from oddsight.store.events import Events, Filter
from oddsight.store.outbox import Outbox
from oddsight.store.reviews import Reviews, Verdict
from oddsight.store.rows import Entry
from oddsight.store.state import State

RUN = Observation(TRAJECTORY, "running", 0, 0, 5, place=Place(0, 0, 50), signal="speed", measured=3, usual=1)


@pytest.fixture(params=["sqlite", "postgres"])
def state(request, tmp_path):
    text = f'watch.database = "{request.getfixturevalue("postgres")}"' if request.param == "postgres" else ""
    (state := State(parse_site(text, tmp_path / "site.toml"))).create()
    yield state
    state.database.close()


def event(number, kind="running", severity="warning", time_s=None):
    made = camera_event("a", "", "why", datetime.fromtimestamp(1_800_000_000 + number, UTC), severity)
    return replace(made, kind=kind, time=made.time if time_s is None else datetime.fromtimestamp(time_s, UTC))


def whole(event, *peaks):
    """The updates of an event that opens and ends."""
    runs = [Run(0, peak, peak) for peak in peaks]
    return [EventUpdate(transition, event, runs) for transition in (Transition.OPENED, Transition.ENDED)]


def test_the_migrations_give_the_schema_and_a_newer_store_is_refused(state):
    with state.database.writing() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SettingError, match="newer"):
        Database(state._place)


def test_pages_hold_each_event_once(state):
    events, found, after = Events(state.database, state.node), [], None
    for number in range(9):
        events.write(Entry(event(number, "fall" if number % 3 else "fire", time_s=number // 4 + 0.5), open=False))
    while True:
        page, more = events.page(Filter(kind="fall"), 4, after)
        found += [one["id"] for one in page]
        if not more:
            break
        after = float(more.partition("_")[0]), more.partition("_")[2]
    assert len(found) == len(set(found)) == 6
    assert events.kinds() == ["fall", "fire"]
    assert sorted((row["bin"], row["events"]) for row in events.timeline(Filter(since_s=0), 1)) == [
        (0, 4),
        (1, 4),
        (2, 1),
    ]


@pytest.mark.parametrize(
    ("keep_days", "keep_bytes", "events_left", "clips_left"), [(1e-9, 1e9, 1, [0]), (9, 25, 4, [0, 3])]
)
def test_retention_spares_what_was_confirmed(state, keep_days, keep_bytes, events_left, clips_left):
    events, ids = Events(state.database, state.node), [event(number).id for number in range(4)]
    for number, key in enumerate(ids):
        events.write(Entry(event(number), open=False, jpeg=b"x"))
        events.attach_clip(key, {"start": 0}, 10)
        retention.clip_path(state.clips, key).parent.mkdir(exist_ok=True)
        retention.clip_path(state.clips, key).touch()
    Reviews(state.database).add(ids[0], Verdict("confirmed", "ann"))
    retention.tidy(state.database, state.node, state.clips, keep_days, keep_bytes)
    assert len(events.page(Filter(), 10, None)[0]) == events_left
    assert {path.stem for path in state.clips.rglob("*.mp4")} == {ids[number] for number in clips_left}
    assert events.picture(ids[0]) and events.one(ids[0])["reviews"][0]["reviewer"] == "ann"


class Dispatch:
    """A dispatcher with one webhook."""

    def __init__(self, state, receiver, **route):
        self.receiver, self.outbox = receiver, Outbox(state.database, state.node)
        self.worker = DeliveryWorker(
            "hook", "hook", Route(**route), Webhook(f"http://{receiver.place}/hook", "k"), self.outbox
        )
        self.dispatcher = EventDispatcher(state, lambda: [self.worker], None)

    def sent_after(self, *updates):
        """The test's own last event shows when the others are through."""
        last = event(time.time_ns() % 10**8, "fire", "critical")
        for update in (*updates, *whole(last)):
            self.dispatcher.submit(update)
        until(lambda: [one for one in self.receiver.messages() if (one["type"], one["id"]) == ("end", last.id)])
        messages = [(one["type"], one["event"]["kind"]) for one in self.receiver.messages()[:-2]]
        self.receiver.taken.clear()
        return messages


@pytest.fixture
def dispatch(state):
    with Receiver() as receiver, ExitStack() as stack:

        def start(**route):
            made = Dispatch(state, receiver, **route)
            for part in (made.worker, made.dispatcher):
                part.start()
                stack.callback(part.stop)
            return made

        yield start


def test_dismissing_hides_look_alikes_until_it_is_undone(state, dispatch):
    sent_after, events = dispatch().sent_after, Events(state.database, state.node)
    assert sent_after(*whole(event(0), RUN)) == [("new", "running"), ("end", "running")]
    Reviews(state.database).add(event(0).id, Verdict("dismissed", "ann"))
    assert sent_after(*whole(event(1), replace(RUN, place=Place(40, 0, 50)))) == []
    elsewhere, faster = replace(RUN, place=Place(400, 0, 50)), replace(RUN, measured=6)
    assert len(sent_after(*whole(event(2), elsewhere), *whole(event(3), faster))) == 4
    # It began as a look-alike, and then broke a rule.
    opened, (_, ended) = whole(event(4), RUN)[0], whole(event(4, "zone-entry"), RUN, replace(RUN, source=RULES))
    changed = replace(ended, transition=Transition.CHANGED)
    assert sent_after(opened, changed, ended) == [("new", "zone-entry"), ("end", "zone-entry")]
    assert [one["suppressed"] for one in Reviews(state.database).suppressions()] == [1]
    assert Reviews(state.database).unsuppress(event(0).id) and events.one(event(1).id)["review"] == "new"
    assert len(sent_after(*whole(event(5), RUN))) == 2


def test_undo_brings_back_all_that_was_there(state, dispatch):
    sent_after, events, reviews = dispatch().sent_after, Events(state.database, state.node), Reviews(state.database)
    first, hidden = event(0).id, event(1).id

    def everything():
        return events.page(Filter(), 9, None), reviews.suppressions()

    sent_after(*whole(event(0), RUN))
    theirs = reviews.add(first, Verdict("dismissed", "ann", "jogger"))
    sent_after(*whole(event(1), RUN))
    before = everything()
    with pytest.raises(Outdated, match="ann has just reviewed it: dismissed"):
        reviews.add(first, Verdict("confirmed", "bob"), seen=0)
    steps = [(hidden, "dismissed"), (first, "confirmed"), (first, "new")]
    done = [(key, reviews.add(key, Verdict(verdict, "bob"), theirs)) for key, verdict in steps]
    with pytest.raises(Outdated, match="bob has reviewed it since"):
        reviews.undo(first, theirs, "ann")
    for key, review in reversed(done):
        reviews.undo(key, review, "bob")
    assert everything() == before and before[1][0]["suppressed"] == 1
    done = reviews.add(first, Verdict("confirmed", "bob"))
    reviews.undo(first, done, "bob")
    assert everything() == before


def test_a_timeline_has_each_event_or_else_their_counts(state):
    events, wanted = Events(state.database, state.node), Filter(since_s=1_800_000_000)
    for number in range(5):
        events.write(Entry(replace(event(number), end=2.5), False))
    assert [one["end"] - one["start"] for one in events.marks(wanted, 3, 5)] == [2.5] * 5
    assert sorted((one["start"] - wanted.since_s, one["count"]) for one in events.marks(wanted, 3, 4)) == [
        (0, 3),
        (3, 2),
    ]


@pytest.mark.parametrize(
    ("later_h", "dismissed_days_ago", "is_hidden"), [(24.5, 1, True), (23.2, 6, True), (3, 0, False), (24, 8, False)]
)
def test_a_suppression_knows_the_hour_and_expires(state, dispatch, later_h, dismissed_days_ago, is_hidden):
    sent_after = dispatch().sent_after
    sent_after(*whole(first := event(0), RUN))
    Reviews(state.database).add(first.id, Verdict("dismissed", "ann"))
    with state.database.writing() as connection:
        connection.execute(schema.suppressions.update().values(time_s=time.time() - 86_400 * dismissed_days_ago))
    sent = sent_after(*whole(event(1, time_s=first.time.timestamp() + 3600 * later_h), RUN))
    assert (sent == []) == is_hidden


def test_a_route_hears_of_an_event_once_it_is_severe_enough_and_disarming_spares_fire(dispatch):
    made = dispatch(severity="critical")
    later = (Transition.ESCALATED, Transition.CONTINUED, Transition.CHANGED, Transition.ENDED)
    updates = [whole(event(0))[0], *(EventUpdate(step, event(0, "fight", "critical")) for step in later)]
    assert [step for step, _ in made.sent_after(*updates)] == ["new", "update", "end"]
    made.outbox.disarm(60, "ann")
    fight, fire = whole(event(1, "fight", "critical")), whole(event(2, "fire", "critical"))
    assert made.sent_after(*fight, *fire) == [("new", "fire"), ("end", "fire")]


def test_arming_sends_what_goes_on_and_not_what_is_over(dispatch):
    made, stays, left = dispatch(), event(0, "zone-entry"), event(1, "line-crossing")
    made.outbox.disarm(600, "ann")
    assert made.sent_after(whole(stays)[0], whole(left)[0]) == []
    made.outbox.disarm(0, "ann")
    updates = EventUpdate(Transition.CONTINUED, stays), EventUpdate(Transition.CONTINUED, left, idle_s=100)
    assert made.sent_after(*updates, whole(stays)[1], whole(left)[1]) == [("new", "zone-entry"), ("end", "zone-entry")]


@pytest.mark.parametrize("fails_for", ["new", "end"])
def test_messages_keep_their_order_when_the_store_and_the_destination_fail(state, dispatch, monkeypatch, fails_for):
    made, (opened, ended), reading = dispatch(), whole(event(0)), state.database.reading
    made.receiver.status = 503

    def unreachable():
        raise StoreError("the store: down")

    for step, update in (("new", opened), ("end", ended)):
        monkeypatch.setattr(state.database, "reading", unreachable if step == fails_for else reading)
        until(lambda: not made.dispatcher.store_problem)
        made.dispatcher.submit(update)
        until(lambda step=step: made.dispatcher.store_problem if step == fails_for else made.outbox.waiting())
    made.receiver.status = 200
    assert made.sent_after() == [("new", "running"), ("end", "running")]


@pytest.mark.parametrize(("number", "lasts_s", "is_wanted"), [(0, 0, True), (60, 0, False), (-3700, 200, True)])
def test_a_route_keeps_to_its_schedule(number, lasts_s, is_wanted):
    assert routing.wants(Route(schedule="Fri 07:00-08:01"), replace(event(number), end=lasts_s)) == is_wanted


def test_a_confirmed_incident_is_unlearned():
    tracks, model = scenes.crowd(12).sort("t", "track"), OnlineModel("a")
    model.scorer(Recording((Clip("a", "clip", np.zeros(1)),), (0.0,), tracks), 5).update(tracks)
    restarted = OnlineModel("a")
    restarted.restore(*model.state())
    for one in (model, restarted):
        objects = []
        for incidents in ([], [("other", [3])], [("clip", [3, 4])]):
            one.unlearn(incidents)
            objects.append(pl.Series(one.state()[1]["0.object"]).n_unique())
        assert objects == [12, 12, 10]


def test_a_calibration_keeps_what_was_learned():
    tracks, model = scenes.crowd(12).sort("t", "track"), OnlineModel("a")
    for table in (tracks, tracks.with_columns(x=pl.col("x1") / 50, y=pl.col("y2") / 50).head(1)):
        model.scorer(Recording((Clip("a", "clip", np.zeros(1)),), (0.0,), table), 5).update(table)
        assert pl.Series(model.state()[1]["0.object"]).n_unique() == 12


def test_an_alert_goes_out_while_the_events_are_damaged_or_locked(state, dispatch):
    sending = dispatch()
    with ExitStack() as stack:
        if isinstance(state._place, str):
            stack.enter_context(state.database.writing()).exec_driver_sql("LOCK TABLE events")
        else:
            with state.database.reading() as connection:
                page = connection.exec_driver_sql("SELECT rootpage FROM sqlite_master WHERE name = 'events'").scalar()
            state.database.close()
            with state._place.open("r+b") as file:
                file.seek(4096 * (page - 1))
                file.write(b"\xff" * 4096)
        assert sending.sent_after(*whole(event(1))) == [("new", "running"), ("end", "running")]
        assert re.search("malformed|lock timeout", sending.dispatcher.store_problem)


def test_only_its_owner_can_read_the_store_in_a_folder_that_was_there(tmp_path):
    (folder := tmp_path / "oddsight-state").mkdir()
    for path, mode in ((folder, 0o755), (folder / "store.db", 0o644)):
        path.touch()
        path.chmod(mode)
    (state := State(parse_site("", tmp_path / "site.toml"))).create()
    Events(state.database, state.node).write(Entry(event(1), False))
    assert len(list(folder.glob("store.db*"))) == 3 and not any(
        path.stat().st_mode & 0o077 for path in folder.iterdir()
    )
