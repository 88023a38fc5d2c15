"""Search, journeys, changes of a spot, counts, and the log. Times are seconds on the time axis."""

import asyncio
import io
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from oddsight.archive import saved_searches
from oddsight.archive.counting import hourly_counts
from oddsight.archive.export import Selection
from oddsight.archive.footage import Footage
from oddsight.archive.queries import SearchForm, Share, Text
from oddsight.archive.spot_changes import spot_changes
from oddsight.core.errors import InputError
from oddsight.formats.tables import write_csv
from oddsight.insight import counts
from oddsight.store.audit import log_action, logged_actions
from oddsight.store.rows import Json
from oddsight.store.sightings import crops_of
from oddsight.web.dependencies import Serving
from oddsight.web.jobs import Job
from oddsight.web.playback_api import Filmed, Time, start_writing
from oddsight.web.security import Admin, Anyone

router = APIRouter(prefix="/api", tags=["search"])
Id = Annotated[int, Field(ge=0, lt=2**62)]
_FIRST_WAIT_S, _COUNTING_S, _AROUND_LEG_S = 1.0, 2.0, 1.0


class Alert(BaseModel):
    name: Annotated[Text, Field(min_length=1, max_length=100)]
    search: SearchForm
    least_score: float = Field(default=0, allow_inf_nan=False)


class Journey(BaseModel):
    sightings: list[Id] = Field(min_length=1, max_length=100)
    blur_others: bool = False


class Spot(BaseModel):
    area: tuple[Share, Share, Share, Share]
    since_s: float = Field(ge=-1e11, le=1e11)
    until_s: float = Field(ge=-1e11, le=1e11)


@router.post("/search")
def search(
    form: SearchForm,
    user: Anyone,
    services: Serving,
    limit: Annotated[int, Query(ge=1, le=1000)] = 60,
    offset: Annotated[int, Query(ge=0, le=100_000)] = 0,
) -> Response:
    """The best first. While `indexed_share` is under 1, asking again may find more."""
    query, index = form.query(services.source), services.index
    log_action(services.source.database, user.name, "search", form.logged())
    if index.start():
        index.wait(_FIRST_WAIT_S)
    indexed_share = index.done_share
    found, total = services.searcher.search(query, limit, offset)
    return JSONResponse({"results": found, "total": total, "indexed_share": indexed_share, "problem": index.problem})


@router.get("/sightings/{sighting}/crop", response_class=Response)
def get_crop(
    sighting: Annotated[int, Path(ge=0, lt=2**62)], services: Serving, rank: Annotated[int, Query(ge=0)] = 0
) -> Response:
    found = services.searcher.sightings([sighting]).get(sighting)
    jpegs = (
        crops_of(services.source.database, sighting) if found and services.source.keeps_crops(found["camera"]) else ()
    )
    if rank >= len(jpegs):
        raise HTTPException(404, "it has no picture")
    return Response(jpegs[rank], media_type="image/jpeg")


@router.post("/journeys")
def export_journey(journey: Journey, user: Admin, services: Serving) -> dict[str, str]:
    """An export, as under `/api/exports`, of these results in the order of time."""
    found = services.searcher.sightings(journey.sightings)
    if len(found) < len(set(journey.sightings)):
        raise InputError("one of those tracks is gone")
    stretches = [
        Selection(
            Footage(services.source, one["camera"]),
            one["start_s"] - _AROUND_LEG_S,
            one["end_s"] + _AROUND_LEG_S,
            [one["track"]] * journey.blur_others,
        )
        for one in sorted(found.values(), key=lambda one: one["start_s"])
    ]
    return start_writing(stretches, user.name, services)


@router.get("/saved-searches")
def list_saved(services: Serving) -> list[Json]:
    return [one | {"query": SearchForm(**one["query"]).logged()} for one in saved_searches.saved(services.source)]


@router.post("/saved-searches", status_code=204)
def save_search(alert: Alert, user: Admin, services: Serving) -> None:
    """While `watch` runs, a new track that scores at least `least_score` raises the event `search-match`."""
    saved_searches.save(services.source, alert.name, user.name, alert.search, alert.least_score)
    log_action(services.source.database, user.name, "saved search", {"name": alert.name, **alert.search.logged()})
    services.index.start()


@router.delete("/saved-searches", status_code=204)
def remove_saved(name: Text, _: Admin, services: Serving) -> None:
    if not saved_searches.remove(services.source, name):
        raise HTTPException(404, "no such search")


@router.post("/changes")
def find_changes(footage: Filmed, spot: Spot, user: Anyone, services: Serving) -> dict[str, str]:
    """When that box of the picture changed and stayed so. Ask for its `id` until it has `changes`."""
    if not (spot.area[0] < spot.area[2] and spot.area[1] < spot.area[3] and spot.since_s < spot.until_s):
        raise InputError("the box and the time must not be empty")
    log_action(
        services.source.database, user.name, "search", {"changes_at": footage.camera, **spot.model_dump(mode="json")}
    )

    def find(job: Job) -> Json:
        found = spot_changes(footage, np.array(spot.area), (spot.since_s, spot.until_s), job.note_progress)
        return {"changes": [{"before_s": before_s, "after_s": after_s} for before_s, after_s in found]}

    return {"id": services.jobs.start(user.name, "", services.exporting, find)}


@router.get("/changes/{key}")
def get_changes(key: str, user: Anyone, services: Serving) -> dict[str, Any]:
    if not (job := services.jobs.find(key, user.name)) or job.name:
        raise HTTPException(404, "no such search")
    return {"done_share": job.done_share} | (job.result.result() if job.result.done() else {})


@router.get("/counts")
async def get_counts(from_s: Time, to_s: Time, services: Serving, csv: bool = False) -> Response:
    """Each place's visitors by day, hour and weekday, or counts.csv. Ask again until `done_share` is 1."""
    source = services.source
    counting = services.playing.submit(hourly_counts, source, (from_s, to_s), np.inf if csv else _COUNTING_S)
    table, done_share = await asyncio.wrap_future(counting)
    if csv:
        write_csv(counts.for_users(table.sort("camera", "name", "hour_s"), source.zone), file := io.BytesIO())
        return Response(file.getvalue(), media_type="text/csv")
    series = await asyncio.wrap_future(services.playing.submit(counts.summaries, table, source.zone))
    return JSONResponse({"series": series, "done_share": done_share})


@router.get("/log")
def get_log(
    _: Admin,
    services: Serving,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Annotated[int | None, Query(ge=0, lt=2**62)] = None,
) -> list[Json]:
    """Who searched and who exported, the newest first. Pass the last `id` as `before` for more."""
    return logged_actions(services.source.database, limit, before)
