"""Events: finding, seeing, reviewing and exporting them."""

import threading
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse
from pydantic import AwareDatetime, BaseModel, Field
from starlette.background import BackgroundTask

from oddsight.core.findings import Severity
from oddsight.core.observations import SCENE
from oddsight.core.settings import Explanation
from oddsight.formats.examples import class_name
from oddsight.formats.video import Video
from oddsight.live import exports
from oddsight.report.explanations import write_explanation
from oddsight.store.events import Filter, Review
from oddsight.store.retention import clip_path
from oddsight.store.rows import Json
from oddsight.web.security import Admin, Watching
lazy from oddsight.workflows.explain import explain

router = APIRouter(prefix="/api", tags=["events"])
EventId = Annotated[str, Path(pattern="^[0-9a-f]{12}$")]
Name = Annotated[str | None, Query(max_length=300, pattern=r"^[^\x00]*$")]
_BINS = 96
_EXPLAINING = threading.Lock()


def _filter(
    camera: Name = None,
    kind: Name = None,
    severity: Severity | None = None,
    review: Review | None = None,
    since: AwareDatetime | None = None,
    until: AwareDatetime | None = None,
) -> Filter:
    since_s, until_s = (moment.timestamp() if moment else None for moment in (since, until))
    return Filter(camera, kind, severity, review, since_s, until_s)


def _event(event: EventId, watcher: Watching) -> Json:
    if not (found := watcher.events.one(event)):
        raise HTTPException(404, "no such event")
    return found


Wanted = Annotated[Filter, Depends(_filter)]
Found = Annotated[Json, Depends(_event)]


class Verdict(BaseModel):
    verdict: Literal["confirmed", "dismissed", "new"]
    label: str | None = Field(default=None, pattern=r"^\w[\w -]{0,63}$")
    """The class under which its clip is exported, if that is not its kind."""
    note: str = Field(default="", max_length=2000, pattern=r"^[^\x00]*$")


@router.get("/events")
def list_events(
    wanted: Wanted,
    watcher: Watching,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    after: Annotated[str | None, Query(pattern=r"^-?\d{1,12}\.\d{1,20}_[0-9a-f]{12}$")] = None,
) -> dict[str, Any]:
    """The newest first. Pass `next` as `after` for more."""
    time_s, _, key = (after or "").partition("_")
    events, more = watcher.events.page(wanted, limit, (float(time_s), key) if after else None)
    return {"events": events, "next": more}


@router.get("/kinds")
def list_kinds(watcher: Watching) -> list[str]:
    return watcher.events.kinds()


@router.get("/timeline")
def timeline(wanted: Wanted, watcher: Watching) -> dict[str, Any]:
    """Events by severity in 96 bins from `since` to `until`, or over the last day."""
    until_s = datetime.now().timestamp() if wanted.until_s is None else wanted.until_s
    since_s = until_s - 86_400 if wanted.since_s is None else wanted.since_s
    bin_s = max(until_s - since_s, 1) / _BINS
    counts = watcher.events.timeline(replace(wanted, since_s=since_s, until_s=until_s), bin_s)
    return {"since_s": since_s, "bin_s": bin_s, "bins": _BINS, "counts": counts}


@router.get("/events/{event}")
def get_event(found: Found) -> Json:
    return found


@router.get("/events/{event}/picture", response_class=Response)
def get_picture(event: EventId, watcher: Watching) -> Response:
    if not (jpeg := watcher.events.picture(event)):
        raise HTTPException(404, "it has no picture")
    return Response(jpeg, media_type="image/jpeg")


def _clip(found: Json, watcher: Watching) -> Any:
    if not (found["video"] and (path := clip_path(watcher.state.clips, found["id"])).is_file()):
        raise HTTPException(404, "it has no clip here")
    return path


@router.get("/events/{event}/clip", response_class=FileResponse)
def get_clip(found: Found, watcher: Watching) -> FileResponse:
    return FileResponse(_clip(found, watcher), media_type="video/mp4")


@router.get("/events/{event}/explanation", response_class=FileResponse)
def get_explanation(found: Found, watcher: Watching, how: Explanation = "activation") -> FileResponse:
    """What the network looked at, as a clip, or as a picture for `filters`. The first request takes some seconds."""
    path, camera = _clip(found, watcher), watcher.cameras.get(found["camera"])
    finding = next((one for one in found["findings"] if "box" in one and one.get("source") != SCENE), None)
    if not (finding and camera and camera.recognition_config) or found["video"]["privacy"] != "none":
        raise HTTPException(404, "only a recognised incident whose clip is not anonymised can be explained")
    stem = path.with_name(f"{path.stem}-{how}")
    with _EXPLAINING:
        if not stem.with_suffix(".jpg").is_file():
            with Video(path) as video:
                scale, last_s = video.size[0] / found["video"]["size"][0], video.stated_duration_s or np.inf
            t, box = min(finding["peak"] - found["video"]["start"], last_s), scale * np.array(finding["box"])
            try:
                why = explain(path, t, finding["kind"], box, how, camera.recognition_config, watcher.networks)
            except LookupError:
                raise HTTPException(404, "the camera no longer looks for this kind") from None
            write_explanation(stem, why, how, "none")
    return FileResponse(next(filter(lambda file: file.is_file(), map(stem.with_suffix, (".mp4", ".jpg")))))


@router.post("/events/{event}/review")
def review(found: Found, verdict: Verdict, user: Admin, watcher: Watching) -> Json:
    label = verdict.label and class_name(verdict.label)
    watcher.events.review(found["id"], verdict.verdict, user.name, label, verdict.note)
    return _event(found["id"], watcher)


@router.get("/events/{event}/evidence", response_class=FileResponse)
def get_evidence(found: Found, user: Admin, watcher: Watching) -> FileResponse:
    """A zip file of the event, its reviews, its picture and its clip, with their checksums."""
    return _download(exports.evidence(found, watcher.events, watcher.state, user.name), f"event-{found['id']}.zip")


@router.get("/labelled-clips", response_class=FileResponse)
def get_labelled_clips(_: Admin, watcher: Watching) -> FileResponse:
    """A zip file of the reviewed clips with a folder for each class, for `oddsight teach`."""
    return _download(exports.labelled_clips(watcher.events, watcher.state), "labelled-clips.zip")


def _download(path: Any, name: str) -> FileResponse:
    return FileResponse(path, filename=name, background=BackgroundTask(path.unlink))


@router.get("/suppressions")
def list_suppressions(watcher: Watching) -> list[Json]:
    return watcher.events.suppressions()


@router.delete("/suppressions/{event}", status_code=204)
def undo_suppression(event: EventId, _: Admin, watcher: Watching) -> None:
    """What it hid comes back for review."""
    if not watcher.events.unsuppress(event):
        raise HTTPException(404, "no such suppression")
