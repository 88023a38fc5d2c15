"""Carries users and their verdicts from a scan's store to that of the next scan."""

import json
import sqlite3
from pathlib import Path

from oddsight.core.time_axis import is_dated
from oddsight.store.rows import SCAN_FACTS

_REVIEW_COLUMNS = "verdict, reviewer, note, time_s, earlier, undoes"
_SAME_MOMENT_S = 1.0


def carry_over(connection: sqlite3.Connection, earlier_store: Path) -> None:
    """A reviewed event that the new scan has not found stays too, and is marked `from_earlier_scan`."""
    connection.row_factory = sqlite3.Row
    connection.execute("ATTACH ? AS old", [str(earlier_store)])
    with connection:
        for table in ("users", "logins", "audit"):
            connection.execute(f"INSERT INTO main.{table} SELECT * FROM old.{table}")
        reviewed = connection.execute("SELECT * FROM old.events WHERE id IN (SELECT event FROM old.reviews)").fetchall()
        found_ids = {row["id"] for row in connection.execute("SELECT id FROM main.events")}
        taken = found_ids & {old["id"] for old in reviewed}
        for old in reviewed:
            key = (
                old["id"]
                if old["id"] in found_ids
                else _same_incident(connection, old, taken) or _kept(connection, old)
            )
            taken.add(key)
            connection.execute(
                "UPDATE main.events SET review = ?, label = ? WHERE id = ?", (old["review"], old["label"], key)
            )
            connection.execute(
                f"INSERT INTO main.reviews (id, event, {_REVIEW_COLUMNS}) "
                f"SELECT id, ?, {_REVIEW_COLUMNS} FROM old.reviews WHERE event = ?",
                (key, old["id"]),
            )
    connection.execute("DETACH old")


def _start_s(connection: sqlite3.Connection, old: sqlite3.Row) -> float | None:
    """On the new scan's time axis. None if it has no date, and its clip was not scanned again."""
    if is_dated(old["time_s"]):
        return old["time_s"]
    event = json.loads(old["event"])
    query = "SELECT origin_s FROM main.videos WHERE camera = ? AND clip = ?"
    video = connection.execute(query, (old["camera"], event["clip"])).fetchone()
    return video["origin_s"] + event["start"] if video else None


def _duration_s(row: sqlite3.Row) -> float:
    event = json.loads(row["event"])
    return event["end"] - event["start"]


def _same_incident(connection: sqlite3.Connection, old: sqlite3.Row, taken: set[str]) -> str | None:
    """Other settings give other ids. It is the one new event of that camera and kind that overlaps it in time."""
    if (start_s := _start_s(connection, old)) is None:
        return None
    query = "SELECT * FROM main.events WHERE camera = ? AND kind = ? AND time_s <= ?"
    earlier = connection.execute(query, (old["camera"], old["kind"], start_s + _duration_s(old) + _SAME_MOMENT_S))
    overlapping = [
        row["id"]
        for row in earlier
        if row["time_s"] + _duration_s(row) + _SAME_MOMENT_S >= start_s and row["id"] not in taken
    ]
    return overlapping[0] if len(overlapping) == 1 else None


def _kept(connection: sqlite3.Connection, old: sqlite3.Row) -> str:
    start_s, event = _start_s(connection, old), json.loads(old["event"]) | {"from_earlier_scan": True}
    connection.execute("INSERT INTO main.events SELECT * FROM old.events WHERE id = ?", [old["id"]])
    changes = json.dumps(event), old["time_s"] if start_s is None else start_s, old["id"]
    connection.execute("UPDATE main.events SET event = ?, time_s = ? WHERE id = ?", changes)
    if _privacy(connection, "old") == _privacy(connection, "main"):
        connection.execute("INSERT INTO main.pictures SELECT * FROM old.pictures WHERE event = ?", [old["id"]])
    return old["id"]


def _privacy(connection: sqlite3.Connection, store: str) -> str | None:
    row = connection.execute(f"SELECT value FROM {store}.switches WHERE name = ?", [SCAN_FACTS]).fetchone()
    return json.loads(row["value"])["privacy"] if row else None
