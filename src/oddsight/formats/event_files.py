"""Events as JSON Lines, CSV and GeoJSON."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from oddsight.core.findings import Event
from oddsight.formats.tables import write_csv

_FLAT = {
    **dict.fromkeys(("id", "camera", "clip"), pl.String), "start": pl.Float64, "end": pl.Float64,
    **dict.fromkeys(("time", "kind", "severity"), pl.String), "score": pl.Float64,
    **dict.fromkeys(("tracks", "zone", "reason"), pl.String),
}  # fmt: skip


def write_events(events: list[Event], paths: dict[str, list[list[float]]], folder: Path) -> None:
    """`paths` has the longitudes and latitudes of each event that has any. Any other has no geometry."""
    with (folder / "events.jsonl").open("w") as file:
        file.writelines(as_json(vars(event)) + "\n" for event in events)
    rows = [
        {name: getattr(event, name) for name in _FLAT}
        | {"time": event.time and event.time.isoformat(), "tracks": " ".join(map(str, event.tracks))}
        for event in events
    ]
    table = pl.DataFrame(rows, _FLAT)
    if paths:
        starts = [paths.get(event.id, [[None, None]])[0] for event in events]
        table = table.hstack(
            pl.DataFrame(starts, {"lon": pl.Float64, "lat": pl.Float64}, orient="row").select("lat", "lon")
        )
    write_csv(table, folder / "events.csv")
    features = [
        {"type": "Feature", "geometry": _geometry(paths.get(str(row["id"]), [])), "properties": row} for row in rows
    ]
    (folder / "events.geojson").write_text(as_json({"type": "FeatureCollection", "features": features}))


def _geometry(path: list[list[float]]) -> dict[str, Any] | None:
    if len(path) > 1:
        return {"type": "LineString", "coordinates": path}
    return {"type": "Point", "coordinates": path[0]} if path else None


def as_json(value: Any) -> str:
    return json.dumps(value, default=datetime.isoformat, allow_nan=False)
