"""Adding, changing and removing cameras and destinations. All of it is for admins."""

import base64
from typing import Any

from fastapi import APIRouter, Depends, HTTPException
from pydantic import Field

from oddsight.core.errors import InputError
from oddsight.core.keys import Strict
from oddsight.core.tracks import NOBODY
from oddsight.formats.certificates import Untrusted
from oddsight.formats.streams import Stream
from oddsight.formats.toml_edits import with_value
from oddsight.live import destination_setup
from oddsight.live.camera_setup import CameraForm, camera_edit, stream_of
from oddsight.live.destination_setup import DestinationForm
from oddsight.recording import snapshots
from oddsight.web.dependencies import Watching
from oddsight.web.security import Admin, require_admin
from oddsight.web.site_api import Named
lazy from oddsight.live.onvif import profiles_of

router = APIRouter(prefix="/api/setup", tags=["set-up"], dependencies=[Depends(require_admin)])


class OnvifLogin(Strict):
    host: str = Field(max_length=300)
    user: str = Field(default="", max_length=200)
    password: str = Field(default="", max_length=200, repr=False)


@router.get("")
def get_setup(watcher: Watching) -> dict[str, Any]:
    """It holds no password and no secret address."""
    site = watcher.site
    return {
        "cameras": [CameraForm.of(site, name).model_dump(exclude={"password"}) for name in site.site.cameras],
        "destinations": destination_setup.listed(watcher.editor.document, site),
    }


@router.post("/cameras", status_code=204)
def add_camera(form: CameraForm, watcher: Watching) -> None:
    if form.name in watcher.site.site.cameras:
        raise InputError(f"there is a camera named {form.name} already")
    watcher.editor.change(*camera_edit(form, watcher.site))


@router.put("/cameras", status_code=204)
def change_camera(form: CameraForm, watcher: Watching) -> None:
    if form.name not in watcher.site.site.cameras:
        raise HTTPException(404, "no such camera")
    watcher.editor.change(*camera_edit(form, watcher.site))
    watcher.cameras[form.name].retry_now()


@router.delete("/cameras", status_code=204)
def remove_camera(camera: Named, watcher: Watching) -> None:
    """Its events stay."""
    watcher.editor.change(lambda text: with_value(text, ("cameras", camera.name), None))


@router.post("/cameras/test")
def try_camera(form: CameraForm, watcher: Watching) -> dict[str, Any]:
    """A picture as a JPEG in Base64, or the problem. A certificate that is refused comes with its fingerprint."""
    site = watcher.site.site
    source = stream_of(form, watcher.site)
    try:
        with Stream(source) as video:
            frame = next(video.frames(), None)
    except InputError as error:
        return {"problem": str(error), "fingerprint": error.fingerprint if isinstance(error, Untrusted) else None}
    if frame is None:
        return {"problem": "its pictures are damaged"}
    privacy = site.privacy_of(form.name) if form.name in site.cameras else site.watch.privacy
    return {"picture": base64.b64encode(snapshots.jpeg(frame, NOBODY, privacy, None)).decode(), "size": frame.size}


@router.post("/cameras/onvif")
def list_streams(login: OnvifLogin) -> list[dict[str, Any]]:
    return [vars(profile) for profile in profiles_of(login.host, login.user, login.password)]


@router.post("/destinations", status_code=204)
def save_destination(form: DestinationForm, watcher: Watching) -> None:
    watcher.editor.change(*destination_setup.destination_edit(form))


@router.delete("/destinations", status_code=204)
def remove_destination(version: str, watcher: Watching) -> None:
    watcher.editor.change(destination_setup.removal(version))


@router.post("/destinations/test")
def try_destination(name: str, user: Admin, watcher: Watching) -> dict[str, str]:
    return watcher.send_test(user.name, only=name)
