"""Searches that raise an event whenever a new sighting matches."""

import time
from contextlib import suppress
from datetime import datetime

import sqlalchemy as sa

from oddsight.archive.queries import SearchForm
from oddsight.archive.searching import Searcher
from oddsight.archive.source import Source
from oddsight.core.errors import InputError
from oddsight.core.findings import SEARCH_MATCH, Event
from oddsight.events.summary import event_id
from oddsight.store.rows import Json
from oddsight.store.schema import saved_searches

MOST_SAVED = 50


def saved(source: Source) -> list[Json]:
    with source.database.reading() as connection:
        return [row._asdict() for row in connection.execute(sa.select(saved_searches).order_by(saved_searches.c.name))]


def save(source: Source, name: str, user: str, form: SearchForm, least_score: float) -> None:
    """It replaces one of that name. Its times are left out, since it is for what is to come."""
    form.query(source)
    query = form.model_dump(mode="json", exclude_defaults=True, exclude={"since_s", "until_s"})
    with source.database.writing() as connection:
        connection.execute(saved_searches.delete().filter_by(name=name))
        if (connection.scalar(sa.select(sa.func.count()).select_from(saved_searches)) or 0) >= MOST_SAVED:
            raise InputError(f"at most {MOST_SAVED} searches can be saved")
        row = {"name": name, "user": user, "query": query, "least_score": least_score, "time_s": time.time()}
        connection.execute(saved_searches.insert().values(row))


def remove(source: Source, name: str) -> bool:
    with source.database.writing() as connection:
        return bool(connection.execute(saved_searches.delete().filter_by(name=name)).rowcount)


def matches(source: Source, searcher: Searcher, sighting: int) -> list[Event]:
    """Of the searches that were saved before the sighting was stored."""
    events = []
    for one in saved(source):
        with suppress(InputError):  # Its camera, zone or track is gone.
            for found in searcher.search(SearchForm(**one["query"]).query(source), 1, only=sighting)[0]:
                is_good = found["score"] is None or found["score"] >= one["least_score"]
                if is_good and found["written_s"] > one["time_s"] and found["node"] == source.node:
                    events.append(_event(source, one["name"], found))
    return events


def _event(source: Source, name: str, found: Json) -> Event:
    subject = f"A {found['label']}" if found["label"] else "Something"
    return Event(
        id=event_id(found["camera"], SEARCH_MATCH, name, found["id"]),
        camera=found["camera"],
        clip=found["clip"],
        start=round(found["start_s"] - found["origin_s"], 3),
        end=round(found["end_s"] - found["origin_s"], 3),
        time=datetime.fromtimestamp(found["start_s"], source.zone),
        kind=SEARCH_MATCH,
        severity="warning",
        score=0.0,
        tracks=[int(found["track"])],
        zone=None,
        reason=f"{subject} matches the saved search \u201c{name}\u201d.",
        findings=[],
    )
