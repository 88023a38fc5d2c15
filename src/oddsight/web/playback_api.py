"""Stored footage: its timeline, playing it, and exporting it. Times are seconds on the time axis."""

import asyncio
import re
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask

from oddsight.archive import playback
from oddsight.archive.export import Selection, write_export
from oddsight.archive.footage import Footage
from oddsight.archive.timeline import extent_s, timeline_rows
from oddsight.core.errors import InputError
from oddsight.core.tracks import confirmed
from oddsight.recording.evidence import overlay_boxes
from oddsight.store.rows import Json
from oddsight.web.dependencies import Services, Serving
from oddsight.web.events_api import Wanted
from oddsight.web.jobs import Job
from oddsight.web.security import Admin

router = APIRouter(prefix="/api", tags=["playback"])
_LATEST_S, _LONGEST_TRACKS_S = 1e11, 300
Time = Annotated[float, Query(ge=-_LATEST_S, le=_LATEST_S)]


def _footage(camera: str, services: Serving) -> Footage:
    if camera not in services.source.cameras():
        raise HTTPException(404, "no such camera")
    return Footage(services.source, camera)


Filmed = Annotated[Footage, Depends(_footage)]


class Export(BaseModel):
    model_config = ConfigDict(extra="forbid")
    since_s: float = Field(ge=-_LATEST_S, le=_LATEST_S)
    until_s: float = Field(ge=-_LATEST_S, le=_LATEST_S)
    keep: list[int | str] = Field(default=[], max_length=100)
    """The tracks that stay sharp, while everyone else is blurred."""


@router.get("/cameras")
def list_cameras(services: Serving) -> list[Json]:
    """All of which anything is stored, each with the start and the end of its footage, and its zones."""
    source = services.source
    return [
        {"name": name, "extent_s": extent_s(source, name), "zones": list(source.facts(name).rules.zones)}
        for name in source.cameras()
    ]


@router.get("/footage/timeline")
def footage_timeline(
    wanted: Wanted, from_s: Time, to_s: Time, services: Serving, bins: Annotated[int, Query(ge=1, le=2000)] = 400
) -> Response:
    """For each camera its events, and bars of footage and activity: a start, an end, and the share that it fills."""
    if to_s <= from_s:
        raise InputError("to_s must be later than from_s")
    return JSONResponse(timeline_rows(services.source, replace(wanted, since_s=from_s, until_s=to_s), bins))


@router.get("/footage/video", response_class=Response)
async def footage_video(
    footage: Filmed,
    at_s: Time,
    services: Serving,
    length_s: Annotated[float, Query(gt=0, le=160)] = 10,
    speed: Annotated[float, Query(gt=0, le=16)] = 1,
    converted: bool = False,
) -> Response:
    """A short MP4 file. Its headers `Oddsight-Start` and `Oddsight-End` tell its time."""
    piece = await asyncio.wrap_future(
        services.playing.submit(playback.piece_at, footage, at_s, length_s, speed, converted)
    )
    times = {"Oddsight-Start": repr(float(piece.start_s)), "Oddsight-End": repr(float(piece.end_s))}
    return Response(piece.mp4, media_type="video/mp4", headers=times)


@router.get("/footage/picture", response_class=Response)
async def footage_picture(footage: Filmed, at_s: Time, services: Serving) -> Response:
    jpeg = await asyncio.wrap_future(services.playing.submit(playback.still_at, footage, at_s))
    return Response(jpeg, media_type="image/jpeg")


@router.get("/footage/overlay")
def footage_overlay(footage: Filmed, from_s: Time, to_s: Time, services: Serving) -> Response:
    """Boxes with their times since `from_s`, in a picture of `size`, and zones and lines in one of `drawn_size`."""
    if not 0 <= to_s - from_s <= _LONGEST_TRACKS_S:
        raise InputError(f"ask for at most {_LONGEST_TRACKS_S} s")
    rows, size = footage.tracks(from_s, to_s)
    facts = services.source.facts(footage.camera, size)
    outlines = [(name, points.round().tolist()) for name, points in facts.outlines]
    drawn = {"outlines": outlines, "drawn_size": facts.size or size}
    return JSONResponse({"size": size, "boxes": overlay_boxes(confirmed(rows), from_s), **drawn})


@router.get("/footage/activity")
def next_activity(footage: Filmed, at_s: Time, backward: bool = False) -> dict[str, float | None]:
    return {"at_s": footage.activity_beside(at_s, backward)}


@router.post("/exports")
def start_export(footage: Filmed, given: Export, user: Admin, services: Serving) -> dict[str, str]:
    """As `oddsight export`. Ask for its `id` until it is done, and then get its file."""
    wanted = Selection(footage, given.since_s, given.until_s, [str(track) for track in given.keep])
    return start_writing([wanted], user.name, services)


def start_writing(stretches: list[Selection], user: str, services: Services) -> dict[str, str]:
    for wanted in stretches:
        wanted.files()
    footage = stretches[0].footage
    name = re.sub(
        r"\W+", "-", f"{'journey' if stretches[1:] else footage.camera} {footage.words(stretches[0].since_s)}"
    )

    def write(job: Job) -> Json:
        return write_export(stretches, user, job.path, job.note_progress)

    return {"id": services.jobs.start(user, f"{name.strip('-')}.zip", services.exporting, write)}


def _job(key: str, user: Admin, services: Serving) -> Job:
    if not (job := services.jobs.find(key, user.name)):
        raise HTTPException(404, "no such export")
    return job


Started = Annotated[Job, Depends(_job)]


@router.get("/exports/{key}")
def get_export(job: Started) -> dict[str, Any]:
    """Once it is done, it has its `manifest`."""
    return {"done_share": job.done_share, "manifest": job.result.result() if job.result.done() else None}


@router.get("/exports/{key}/file", response_class=FileResponse)
def get_export_file(key: str, job: Started, services: Serving) -> FileResponse:
    """It can be had once."""
    if not job.result.done():
        raise HTTPException(409, "it is not done yet")
    job.result.result()
    return FileResponse(job.path, filename=job.name, background=BackgroundTask(services.jobs.drop, key))


@router.delete("/exports/{key}", status_code=204)
def cancel_export(key: str, _: Started, services: Serving) -> None:
    services.jobs.drop(key)
