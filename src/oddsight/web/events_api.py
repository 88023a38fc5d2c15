"""Events: finding, seeing, reviewing and exporting them."""

import re
import threading
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path as FilePath
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import FileResponse
from pydantic import AwareDatetime, BaseModel, Field, field_validator
from starlette.background import BackgroundTask

from oddsight.archive import evidence
from oddsight.archive.event_media import EventFootage
from oddsight.core.findings import Severity
from oddsight.core.observations import SCENE
from oddsight.core.settings import Explanation
from oddsight.formats.atomic import Scratch
from oddsight.formats.cache import cache_folder
from oddsight.formats.examples import class_name
from oddsight.formats.video import Video
from oddsight.report.explanations import write_explanation
from oddsight.store.audit import log_action
from oddsight.store.events import Filter, Review
from oddsight.store.reviews import Verdict
from oddsight.store.rows import Json
from oddsight.web.dependencies import Name, Services, Serving
from oddsight.web.security import Admin
lazy from oddsight.workflows.explain import explain

router = APIRouter(prefix="/api", tags=["events"])
EventId = Annotated[str, Path(pattern="^[0-9a-f]{12}$")]
_BINS = 96
_CLIP_WAIT_S, _CLIP_DUE_S = 40.0, 60.0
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


def _event(event: EventId, services: Serving) -> Json:
    if not (found := services.source.events.one(event)):
        raise HTTPException(404, "no such event")
    return found


Wanted = Annotated[Filter, Depends(_filter)]
Found = Annotated[Json, Depends(_event)]


class Judgement(BaseModel):
    verdict: Literal["confirmed", "dismissed", "new"]
    label: str | None = None
    """The class under which its clip is exported, if that is not its kind. Left out, it stays as it is."""
    note: str = Field(default="", max_length=2000, pattern=r"^[^\x00]*$")
    seen: int | None = Field(default=None, ge=0)
    """The id of the last review that the sender knows, or 0. A later one by someone else is then not replaced."""

    @field_validator("label")
    @classmethod
    def _is_a_name(cls, label: str | None) -> str | None:
        if label is not None and not re.fullmatch(r"\w[\w -]{0,63}", label):
            raise ValueError("use up to 64 letters, digits, spaces and hyphens")
        return label and class_name(label)


@router.get("/events")
def list_events(
    wanted: Wanted,
    services: Serving,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    after: Annotated[str | None, Query(pattern=r"^-?\d{1,12}\.\d{1,20}_[0-9a-f]{12}$")] = None,
) -> dict[str, Any]:
    """The newest first. Pass `next` as `after` for more."""
    time_s, _, key = (after or "").partition("_")
    events, more = services.source.events.page(wanted, limit, (float(time_s), key) if after else None)
    return {"events": events, "next": more}


@router.get("/kinds")
def list_kinds(services: Serving) -> list[str]:
    return services.source.events.kinds()


@router.get("/timeline")
def timeline(wanted: Wanted, services: Serving) -> dict[str, Any]:
    """Events by severity in 96 bins from `since` to `until`, or over the last day."""
    until_s = datetime.now().timestamp() if wanted.until_s is None else wanted.until_s
    since_s = until_s - 86_400 if wanted.since_s is None else wanted.since_s
    bin_s = max(until_s - since_s, 1) / _BINS
    counts = services.source.events.timeline(replace(wanted, since_s=since_s, until_s=until_s), bin_s)
    return {"since_s": since_s, "bin_s": bin_s, "bins": _BINS, "counts": counts}


@router.get("/events/{event}")
def get_event(found: Found, services: Serving) -> Json:
    """`has_footage` says whether its time can be played, and `can_explain` whether it has an explanation."""
    own = EventFootage.of(services.source, found)
    privacy = found["video"]["privacy"] if found["video"] else own and own.privacy_at(found["start"])
    return found | {"has_footage": bool(own), "can_explain": privacy == "none" and bool(_recognised(found))}


@router.get("/events/{event}/picture", response_class=Response)
def get_picture(found: Found, services: Serving) -> Response:
    if not (jpeg := services.media.picture(found)):
        raise HTTPException(404, "it has no picture")
    return Response(jpeg, media_type="image/jpeg")


def _clip(found: Json, services: Services) -> tuple[FilePath, Json]:
    if not (clip := services.media.clip(found)):
        raise HTTPException(404, "it has no clip here")
    return clip


def _recognised(event: Json) -> Json | None:
    return next((one for one in event["findings"] if "box" in one and one.get("source") != SCENE), None)


@router.get("/events/{event}/clip", response_class=FileResponse)
def get_clip(found: Found, services: Serving) -> FileResponse:
    return FileResponse(_clip(found, services)[0], media_type="video/mp4")


@router.get("/events/{event}/explanation", response_class=FileResponse)
def get_explanation(found: Found, services: Serving, how: Explanation = "activation") -> FileResponse:
    """What the network looked at, as a clip, or as a picture for `filters`. The first request takes some seconds."""
    (path, facts), finding = _clip(found, services), _recognised(found)
    if not finding or facts["privacy"] != "none":
        raise HTTPException(404, "only a recognised incident whose clip is not anonymised can be explained")
    stem = path.with_name(f"{path.stem}-{how}")
    with _EXPLAINING:
        if not stem.with_suffix(".jpg").is_file():
            with Video(path) as video:
                scale, last_s = video.size[0] / facts["size"][0], video.stated_duration_s or np.inf
            t, box = min(finding["peak"] - facts["start"], last_s), scale * np.array(finding["box"])
            try:
                if not (config := services.source.recognition(found["camera"], services.networks.encoders)):
                    raise LookupError
                why = explain(path, t, finding["kind"], box, how, config, services.networks)
            except LookupError:
                raise HTTPException(404, "the camera no longer looks for this kind") from None
            write_explanation(stem, why, how, "none")
    return FileResponse(next(filter(lambda file: file.is_file(), map(stem.with_suffix, (".mp4", ".jpg")))))


@router.post("/events/{event}/review")
def review(found: Found, given: Judgement, user: Admin, services: Serving) -> Json:
    """The event, with `review_id`, by which this review can be undone."""
    label = given.label if "label" in given.model_fields_set else found["label"]
    key = services.source.reviews.add(found["id"], Verdict(given.verdict, user.name, label, given.note), given.seen)
    return _event(found["id"], services) | {"review_id": key}


@router.post("/events/{event}/reviews/{review}/undo")
def undo_review(found: Found, review: int, user: Admin, services: Serving) -> Json:
    """Bring back the verdict, label and suppression from before one's own review, if that is still the latest."""
    services.source.reviews.undo(found["id"], review, user.name)
    return _event(found["id"], services)


@router.get("/events/{event}/evidence", response_class=FileResponse)
def get_evidence(found: Found, user: Admin, services: Serving) -> FileResponse:
    """A zip file of the event, its reviews, its picture and its clip, with their checksums.

    It waits for a clip that is still to be cut. If there is none, the header `Oddsight-Note` says so.
    """
    until_s = time.monotonic() + _CLIP_WAIT_S
    while services.watcher and _awaits_its_clip(found) and time.monotonic() < until_s:
        time.sleep(0.25)
        found = _event(found["id"], services)
    log_action(services.source.database, user.name, "export", {"event": found["id"]})
    scratch = Scratch(cache_folder("scratch"))
    has_clip = evidence.write_evidence_zip(found, services.media, user.name, scratch.path / "out.zip")
    return _download(scratch, f"event-{found['id']}.zip", {} if has_clip else {"Oddsight-Note": evidence.NO_CLIP})


def _awaits_its_clip(event: Json) -> bool:
    is_recent = event["open"] or 0 < time.time() - event["time_s"] - (event["end"] - event["start"]) < _CLIP_DUE_S
    return bool(event["clip"]) and is_recent and not event["video"]


@router.get("/labelled-clips", response_class=FileResponse)
def get_labelled_clips(user: Admin, services: Serving) -> FileResponse:
    """A zip file of the reviewed clips with a folder for each class, for `oddsight teach`."""
    log_action(services.source.database, user.name, "export", {"labelled_clips": True})
    scratch = Scratch(cache_folder("scratch"))
    count = evidence.write_labelled_clips(services.source, scratch.path / "out.zip")
    return _download(scratch, "labelled-clips.zip", {} if count else {"Oddsight-Note": evidence.NO_EXAMPLES})


def _download(scratch: Scratch, name: str, headers: dict[str, str]) -> FileResponse:
    cleaning = BackgroundTask(lambda: scratch.close())  # The lambda keeps the folder alive.
    return FileResponse(scratch.path / "out.zip", headers=headers, filename=name, background=cleaning)


@router.get("/suppressions")
def list_suppressions(services: Serving) -> list[Json]:
    return services.source.reviews.suppressions()


@router.delete("/suppressions/{event}", status_code=204)
def undo_suppression(event: EventId, _: Admin, services: Serving) -> None:
    """What it hid comes back for review."""
    if not services.source.reviews.unsuppress(event):
        raise HTTPException(404, "no such suppression")
