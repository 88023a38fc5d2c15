"""A stretch of one camera's footage as a zip file: one video, its events, who made it, and checksums."""

import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import datetime
from itertools import batched, chain, takewhile
from pathlib import Path

import cv2
import numpy as np

from oddsight.archive import chosen_people
from oddsight.archive.evidence import json_bytes, signature, write_with_checksums
from oddsight.archive.footage import JOINED_WITHIN_S, Footage
from oddsight.archive.source import FootageFile
from oddsight.core.errors import InputError
from oddsight.core.time_axis import Span, is_dated, merged
from oddsight.formats.atomic import Scratch
from oddsight.formats.remuxing import Mp4Copy
from oddsight.formats.video_out import write_video
from oddsight.formats.video_seeking import SeekableVideo
from oddsight.recording.clips import Picture
from oddsight.store.audit import log_action
from oddsight.store.events import Filter
from oddsight.store.retention import RESERVE_BYTES
from oddsight.store.rows import Json

LONGEST_S = 24 * 3600
_CRF, _LONGEST_SIDE_PX = 20, 3840
_MOST_EVENTS, _LONGEST_EVENT_S = 10_000, 24 * 3600
Progress = Callable[[float], None]


@dataclass(frozen=True)
class Part:
    """What one file gave. Gaps between files take no time in the video."""

    footage: Footage
    file: FootageFile
    start_s: float
    end_s: float
    video_s: float


@dataclass(frozen=True)
class Selection:
    footage: Footage
    since_s: float
    until_s: float
    keep: Sequence[str] = ()
    """The tracks that stay sharp, while everyone else is blurred."""

    def files(self) -> list[FootageFile]:
        """They are checked here, before any long work."""
        if not 0 < self.until_s - self.since_s <= LONGEST_S:
            raise InputError("the stretch must end after it begins, and last at most 24 hours")
        files = [one for one in self.footage.files(self.since_s, self.until_s) if one.start_s < self.until_s]
        if not files:
            raise self.footage.gap(self.since_s, self.until_s)
        for file in files:
            if not file.paths:
                raise InputError(f"{self.footage.camera} is of a track file, so it has no footage")
            if self.footage.privacy_of(file) != "skeleton":
                self.footage.path_of(file)
        if self.keep:
            if (privacy := self.footage.privacy_of(files[0])) != "none":
                raise InputError(f"under the privacy mode {privacy}, nobody may be shown sharp")
            chosen_people.require_in_view(self.footage, self.keep, self.since_s, self.until_s)
        return files


def write_export(
    stretches: Sequence[Selection], user: str, path: Path, progress: Progress = lambda share: None
) -> Json:
    """Return the manifest, which is in the zip file too. Several stretches make a journey, and follow each other."""
    files = [wanted.files() for wanted in stretches]
    (first, *others), total_s = stretches, sum(one.until_s - one.since_s for one in stretches)
    with closing(Scratch(path.parent)) as scratch:
        video, may_copy = scratch.path / "video.mp4", not (others or first.keep)
        copied = _copy(first, files[0], video, lambda done_s: progress(done_s / total_s)) if may_copy else None
        legs = [copied] if copied else _encode(stretches, files, video, lambda done_s: progress(done_s / total_s))
        for wanted, parts in zip(stretches, legs, strict=True):
            if not parts:
                raise wanted.footage.gap(wanted.since_s, wanted.until_s)
        if shutil.disk_usage(path.parent).free < video.stat().st_size + RESERVE_BYTES:
            raise OSError(0, "the disk is nearly full", str(path))
        manifests = [_manifest(wanted, parts) for wanted, parts in zip(stretches, legs, strict=True)]
        manifest = ({"journey": manifests} if others else manifests[0]) | {"re_encoded": not copied} | signature(user)
        events = [event for wanted, parts in zip(stretches, legs, strict=True) for event in _events(wanted, parts)]
        contents = {"export.json": json_bytes(manifest), "events.json": json_bytes(events)}
        write_with_checksums(path, {"video.mp4": video, **contents})
    asked = [{key: one[key] for key in ("camera", "since", "until", "kept_tracks")} for one in manifests]
    log_action(first.footage.source.database, user, "export", {"footage": asked})
    return manifest


def _copy(wanted: Selection, files: list[FootageFile], path: Path, progress: Progress) -> list[Part] | None:
    """None unless all the files have one encoding that MP4 can hold."""
    parts, copy, encoding = list[Part](), None, None
    with ExitStack() as stack:
        # Opening a file decodes a picture, which takes longer than copying a short one.
        opener = stack.enter_context(ThreadPoolExecutor(2))
        for file, video in zip(files, opener.map(wanted.footage.open, files, buffersize=4), strict=True):
            if not video:
                return None
            with video:
                since_s, until_s = _remaining_s(wanted, file, parts)
                if since_s >= until_s:
                    continue
                if not video.encoding or video.encoding != (encoding := encoding or video.encoding):
                    return None
                copy = copy or stack.enter_context(Mp4Copy(path, video, has_subtitles=True))
                # Frames that are shown in time may be stored after later ones.
                last_s = until_s - file.origin_s + video.period_s * video.stream.codec_context.reorder_depth
                packets = takewhile(lambda one: one[0] <= last_s, video.packets_from(since_s - file.origin_s))  # noqa: B023
                video_s = copy.duration_s
                if span_s := copy.append(packets):
                    parts.append(
                        Part(wanted.footage, file, file.origin_s + span_s[0], file.origin_s + span_s[1], video_s)
                    )
            progress(until_s - wanted.since_s)
        if copy:
            _add_times(copy, parts)
    return parts


def _encode(
    stretches: Sequence[Selection], files: list[list[FootageFile]], path: Path, progress: Progress
) -> list[list[Part]]:
    """The parts of each stretch. `progress` gets the seconds that are done."""
    legs: list[list[Part]] = [[] for _ in stretches]

    def timed() -> Iterator[tuple[float, np.ndarray]]:
        video_s, size = 0.0, None
        for wanted, own, parts in zip(stretches, files, legs, strict=True):
            for file in own:
                times_s = list[float]()
                for t, _, canvas in _pictures(wanted, file, _remaining_s(wanted, file, parts)):
                    times_s.append(t := max(t, times_s[-1] + 1e-3) if times_s else t)
                    size = size or canvas.shape[1::-1]
                    yield video_s + t - times_s[0], _letterboxed(canvas, size)
                    progress(video_s + t - times_s[0])
                if times_s:
                    length_s = (times_s[-1] - times_s[0]) * len(times_s) / max(len(times_s) - 1, 1) or 0.1
                    parts.append(Part(wanted.footage, file, times_s[0], times_s[0] + length_s, video_s))
                    video_s += length_s

    pictures = timed()
    if first := next(pictures, None):
        write_video(plain := path.with_name("plain.mp4"), chain([first], pictures), crf=_CRF)
        with SeekableVideo(plain, None, 0) as video, Mp4Copy(path, video, has_subtitles=True) as copy:
            copy.append(video.packets_from(0))
            _add_times(copy, list(chain.from_iterable(legs)))
        plain.unlink()
    return legs


def _pictures(wanted: Selection, file: FootageFile, span_s: Span) -> Iterator[Picture]:
    footage, frames = wanted.footage, wanted.footage.frames(file, *span_s)
    if wanted.keep:
        return chosen_people.with_only(footage, wanted.keep, frames, _LONGEST_SIDE_PX)
    return footage.pictures(frames, footage.privacy_of(file), _LONGEST_SIDE_PX)


def _letterboxed(bgr: np.ndarray, size: Sequence[int]) -> np.ndarray:
    if bgr.shape[1::-1] == size:
        return bgr
    own = np.array(bgr.shape[1::-1])
    width, height = np.maximum(own * np.divide(size, own).min(), 1).astype(int)
    canvas, left, top = np.zeros((size[1], size[0], 3), np.uint8), (size[0] - width) // 2, (size[1] - height) // 2
    canvas[top : top + height, left : left + width] = cv2.resize(bgr, (width, height), interpolation=cv2.INTER_AREA)
    return canvas


def _remaining_s(wanted: Selection, file: FootageFile, parts: list[Part]) -> Span:
    """Recorders' files often overlap."""
    done_s = parts[-1].end_s if parts and parts[-1].end_s > file.start_s + JOINED_WITHIN_S else -math.inf
    return max(wanted.since_s, file.start_s, done_s), min(wanted.until_s, file.end_s)


def _add_times(copy: Mp4Copy, parts: list[Part]) -> None:
    has_cameras = len({part.footage.camera for part in parts}) > 1
    for part in parts:
        camera = f"{part.footage.camera}, " * has_cameras
        shift_s = part.video_s - part.start_s
        for second in range(math.floor(part.start_s), math.ceil(part.end_s)):
            start_s, end_s = max(second, part.start_s), min(second + 1, part.end_s)
            copy.add_subtitle(start_s + shift_s, end_s + shift_s, camera + part.footage.words(second))


def _manifest(wanted: Selection, parts: list[Part]) -> Json:
    footage = wanted.footage

    def stamp(time_s: float) -> str | float:
        if is_dated(time_s):
            return datetime.fromtimestamp(time_s, footage.source.zone).isoformat(timespec="milliseconds")
        return round(time_s, 3)

    spans_s = merged(((part.start_s, part.end_s) for part in parts), JOINED_WITHIN_S)
    edges_s = [wanted.since_s, *(edge_s for span_s in spans_s for edge_s in span_s), wanted.until_s]
    gaps_s = [gap_s for gap_s in batched(edges_s, 2, strict=True) if gap_s[1] - gap_s[0] > JOINED_WITHIN_S]
    return {
        "camera": footage.camera,
        "since": stamp(wanted.since_s),
        "until": stamp(wanted.until_s),
        "privacy": "blur" if wanted.keep else footage.privacy_of(parts[0].file),
        "kept_tracks": list(wanted.keep),
        "parts": [
            {
                "file": part.file.paths[0].name,
                "since": stamp(part.start_s),
                "until": stamp(part.end_s),
                "video_s": round(part.video_s, 3),
            }
            for part in parts
        ],
        "gaps": [{"since": stamp(start_s), "until": stamp(end_s)} for start_s, end_s in gaps_s],
    }


def _events(wanted: Selection, parts: list[Part]) -> list[Json]:
    """Each with its reviews, and with where in the video it begins."""
    events = wanted.footage.source.events
    around = Filter(wanted.footage.camera, since_s=wanted.since_s - _LONGEST_EVENT_S, until_s=wanted.until_s)
    times_s = [t for part in parts for t in (part.start_s, part.end_s)]
    in_video_s = [t for part in parts for t in (part.video_s, part.video_s + part.end_s - part.start_s)]
    return [
        (events.one(one["id"]) or one) | {"video_s": round(float(np.interp(one["time_s"], times_s, in_video_s)), 3)}
        for one in reversed(events.page(around, _MOST_EVENTS, None)[0])
        if one["time_s"] + one["end"] - one["start"] >= wanted.since_s
    ]
