"""Zip files of stored events: one as evidence, or all the reviewed ones for `teach`."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from oddsight.archive.event_media import EventFootage, EventMedia
from oddsight.archive.source import Source
from oddsight.core.errors import InputError
from oddsight.core.frame import Frame
from oddsight.formats.atomic import Scratch
from oddsight.formats.checksums import sha256_of
from oddsight.formats.examples import NORMAL
from oddsight.formats.video import Video
from oddsight.formats.video_out import write_video
from oddsight.recording.viewport import Viewport
from oddsight.store.rows import Json

_MOST_CLIPS, _SHORTEST_S, _LONGEST_S = 1000, 2.2, 10.0
_LONGEST_SIDE_PX = 1920
NO_CLIP = "This event has no clip, and no footage of its time is kept."
NO_EXAMPLES = "It is empty, since no reviewed event has footage that is not anonymised."


def signature(user: str) -> Json:
    return {"exported_by": user, "exported": datetime.now(UTC).isoformat()}


def json_bytes(value: object) -> bytes:
    return json.dumps(value, indent=1).encode()


def write_with_checksums(path: Path, files: Mapping[str, bytes | Path]) -> None:
    """`sha256sum -c SHA256SUMS` checks them."""
    sums = ""
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            if isinstance(data, Path):
                archive.write(data, name)
            else:
                archive.writestr(name, data)
            sums += f"{sha256_of(data) if isinstance(data, Path) else hashlib.sha256(data).hexdigest()}  {name}\n"
        archive.writestr("SHA256SUMS", sums)


def write_evidence_zip(event: Json, media: EventMedia, user: str, path: Path) -> bool:
    """Return whether it holds a clip."""
    files: dict[str, bytes | Path] = {"event.json": json_bytes(event | signature(user))}
    if picture := media.picture(event):
        files["picture.jpg"] = picture
    clip = media.clip(event)
    write_with_checksums(path, files | ({"clip.mp4": clip[0]} if clip else {"NO-CLIP.txt": f"{NO_CLIP}\n".encode()}))
    return bool(clip)


def write_labelled_clips(source: Source, path: Path) -> int:
    """Return how many. Each is cut down to its event, since the seconds around it do not show its class."""
    with zipfile.ZipFile(path, "w") as archive, closing(Scratch(path.parent)) as scratch:
        for event in source.events.reviewed(["confirmed", "dismissed"]):
            label = event["label"] or (event["kind"] if event["review"] == "confirmed" else NORMAL)
            when = f"{event['time'][:19].replace(':', '')}-" if event["time"] else ""
            with suppress(InputError):
                if _write_example(_frames_of(source, event), cut := scratch.path / "cut.mp4"):
                    archive.write(cut, f"{label}/{when}{event['id']}.mp4")
            if len(archive.filelist) == _MOST_CLIPS:
                break
        return len(archive.filelist)


def _frames_of(source: Source, event: Json) -> Iterator[Frame]:
    start_s = event["start"] - 0.5
    length_s = min(max(event["end"] - start_s, _SHORTEST_S), _LONGEST_S)
    if event["video"] and (path := source.stored_clip(event["id"])):
        if event["video"]["privacy"] == "none":
            with Video(path) as video:
                start_s = max(start_s - event["video"]["start"], 0)
                yield from video.frames_between(start_s, start_s + length_s)
    elif (own := EventFootage.of(source, event)) and own.privacy_at(event["start"]) == "none":
        yield from own.frames_between(start_s, start_s + length_s)


def _write_example(frames: Iterator[Frame], path: Path) -> bool:
    if first := next(frames, None):
        viewport = Viewport.at_most(first, _LONGEST_SIDE_PX)
        write_video(path, ((one.t - first.t, viewport.fitted(one.bgr())) for one in chain([first], frames)), crf=20)
    return bool(first)
