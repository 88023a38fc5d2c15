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
from oddsight.web.dependencies import Serving
from oddsight.web.downloads import Download
from oddsight.web.events_api import Wanted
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
    """All of which anything is stored, each with the start and the end of its footage."""
    return [{"name": name, "extent_s": extent_s(services.source, name)} for name in services.source.cameras()]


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
    wanted.files()

    def write(download: Download) -> Json:
        length_s = wanted.until_s - wanted.since_s
        return write_export(wanted, user.name, download.path, lambda done_s: download.note_progress(done_s / length_s))

    name = re.sub(r"\W+", "-", f"{footage.camera} {footage.words(wanted.since_s)}").strip("-")
    return {"id": services.downloads.start(user.name, f"{name}.zip", services.exporting, write)}


def _download(key: str, user: Admin, services: Serving) -> Download:
    if not (download := services.downloads.find(key, user.name)):
        raise HTTPException(404, "no such export")
    return download


Started = Annotated[Download, Depends(_download)]


@router.get("/exports/{key}")
def get_export(download: Started) -> dict[str, Any]:
    """Once it is done, it has its `manifest`."""
    return {"done_share": download.done_share, "manifest": download.result.result() if download.result.done() else None}


@router.get("/exports/{key}/file", response_class=FileResponse)
def get_export_file(key: str, download: Started, services: Serving) -> FileResponse:
    """It can be had once."""
    if not download.result.done():
        raise HTTPException(409, "it is not done yet")
    download.result.result()
    return FileResponse(download.path, filename=download.name, background=BackgroundTask(services.downloads.drop, key))


@router.delete("/exports/{key}", status_code=204)
def cancel_export(key: str, _: Started, services: Serving) -> None:
    services.downloads.drop(key)
