"""Any mix of videos, folders and track files to recordings with tracks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.core.errors import InputError, SettingError
from oddsight.core.listener import Listener
from oddsight.core.tracks import Clip, Recording, duration_words
from oddsight.core.views import CameraFault
from oddsight.formats.spill_store import SpilledRecording, SpillStore
from oddsight.formats.track_columns import TableOptions
from oddsight.formats.track_files import StoredClip, people_in_one_clip, read_clips
from oddsight.formats.video_files import VideoFile, real_duration_s
from oddsight.geometry.earth import LocalMap
from oddsight.pipeline.cameras import likely_camera, with_cameras
from oddsight.pipeline.frame_stage import FrameOptions
from oddsight.pipeline.inputs import Inputs, clip_names, find_inputs, is_site_file, printable
from oddsight.pipeline.joining import Piece, in_order_with_faults, recordings_of
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.networks import Networks
from oddsight.pipeline.preparation import on_map, prepared
from oddsight.pipeline.seams import with_changes_at_seams
from oddsight.pipeline.time_window import TimeWindow
from oddsight.pipeline.video_cache import TrackedVideo
from oddsight.pipeline.video_jobs import tracked_videos
from oddsight.pipeline.views import View
from oddsight.pipeline.workers import Workers

if TYPE_CHECKING:
    from oddsight.core.site import Site
    from oddsight.formats.site_file import SiteFile

_MOST_DESCRIBED = 100


@dataclass(frozen=True)
class ReadOptions:
    """How to read the inputs."""

    tables: TableOptions
    networks: Networks
    camera: str | None = None
    site: SiteFile | None = None
    causal: bool = False
    advice: str | None = None
    """Said once, if there is a video among the inputs."""
    analyses_frames: bool = False
    """Whether videos go through the analysers, and not only through the tracker."""
    recognition_config: RecognitionConfig | None = None
    workers: Workers = field(default_factory=Workers)
    stored: Callable[[Path], Iterator[StoredClip]] | None = None
    """The tracks that `watch` has stored for a site file."""
    window: TimeWindow = field(default_factory=TimeWindow)
    keeps_poses: bool = True
    """Those that track files bring."""

    def camera_of(self, path: Path, named_by_file: bool = False) -> str | None:
        """The camera that the user stated, if any."""
        site = self.site.site if self.site else None
        camera = self.camera or (site.camera_of(path) if site else None)
        # A site of one camera with no `source` is for whatever has no camera of its own.
        if site and not (camera or named_by_file) and [entry.source for entry in site.cameras.values()] == [None]:
            return next(iter(site.cameras))
        return camera

    def recognition_for(self, camera: str | None) -> RecognitionConfig | None:
        """With the site file's choices and phrases."""
        if self.recognition_config is None or self.site is None:
            return self.recognition_config
        return self.recognition_config.under(self.site.site, camera)

    def frame_options(self, camera: str, start: datetime | None, faults: Sequence[CameraFault] = ()) -> FrameOptions:
        if not self.analyses_frames:
            return FrameOptions()
        mask = Mask.of_camera(self.site.site if self.site else None, camera, start).off_during(faults)
        entry = self.site.site.cameras.get(camera) if self.site else None
        guards_objects = any(zone.kind == "protected" for zone in entry.zones.values()) if entry else False
        return FrameOptions.of(self.recognition_for(camera), mask, guards_objects)

    def clip_options(self, clip: Clip) -> FrameOptions:
        return self.frame_options(clip.camera, clip.start, clip.faults)

    def likely_frame_options(self, video: Path, start: datetime | None) -> FrameOptions:
        """Before its background has told its camera."""
        return self.frame_options(self.camera_of(video) or likely_camera(video), start)


@dataclass
class KnownCameras:
    """What tells a model's cameras, and keeps their metres the same from run to run."""

    cameras: list[str] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    maps: dict[str, LocalMap] = field(default_factory=dict)


@dataclass
class Footage:
    known: KnownCameras
    site: Site | None
    cameras: dict[str, list[SpilledRecording]] = field(default_factory=dict)
    """Each camera's recordings, by time."""
    cautions: list[str] = field(default_factory=list)

    @property
    def spilled(self) -> list[SpilledRecording]:
        return [one for recordings in self.cameras.values() for one in recordings]


def load(
    inputs: Inputs | list[Path], reading: ReadOptions, listener: Listener, known: KnownCameras | None = None
) -> Footage:
    """A bad file is reported, and the others go on. The footage's `known` adds what is new to the given one."""
    inputs = inputs if isinstance(inputs, Inputs) else find_inputs(inputs, reading.tables)
    site, spill, rejected = reading.site.site if reading.site else None, SpillStore(), list(inputs.rejected)
    footage = Footage(deepcopy(known or KnownCameras()), site, cautions=list(inputs.cautions))
    for note in inputs.notes:
        listener.inform(note)
    pieces = _pieces(inputs, reading, listener, spill, footage.cautions, rejected)
    by_camera = _by_camera(_with_people_together(pieces, spill), inputs.names, footage.known)
    for group in by_camera.values():
        group[:] = [_analysed_for_its_camera(piece, inputs, reading, listener) for piece in in_order_with_faults(group)]
    videos = {video.path: video for video in inputs.videos.values()}
    with listener.task("Reading", len(by_camera)) as report:
        for done, (camera, group) in enumerate(sorted(by_camera.items()), start=1):
            recordings = []
            for recording in recordings_of(group, reading.window, reading.causal):
                recording = with_changes_at_seams(recording, videos, reading.clip_options, reading.causal)
                recordings.append(spill.put_recording(on_map(recording, site, footage.known.maps)))
            if recordings:
                footage.cameras[camera] = prepared(recordings, reading.site, reading.causal, footage.cautions)
                if len(footage.cameras) <= _MOST_DESCRIBED:
                    listener.inform(_describe(camera, [one.outline for one in recordings]))
            report(done)
    if not footage.cameras:
        nothing = f"the input has nothing {reading.window}" if inputs.names else "no input was given"
        raise InputError("\n".join(rejected) or nothing)
    if len(footage.cameras) > _MOST_DESCRIBED:
        listener.inform(f"And {len(footage.cameras) - _MOST_DESCRIBED:,} more cameras")
    footage.known.cameras = list(dict.fromkeys([*footage.known.cameras, *footage.cameras]))
    footage.cautions += _cameras_without_entry(list(footage.cameras), reading.site)
    for message in footage.cautions:
        listener.caution(message)
    for message in rejected:
        listener.reject(message)
    footage.cautions = [printable(message) for message in footage.cautions + rejected]
    return footage


def _cameras_without_entry(cameras: list[str], site: SiteFile | None) -> list[str]:
    """A caution for each. A site that fits none of them is an error."""
    if not (site and (named := site.site.cameras)):
        return []
    unknown = [camera for camera in cameras if camera not in named]
    cautions = [f"{site.path}: no camera {one} among {', '.join(named)}; set `source` or --camera" for one in unknown]
    if unknown == cameras:
        raise InputError(cautions[0])
    return cautions


def _pieces(
    inputs: Inputs,
    reading: ReadOptions,
    listener: Listener,
    spill: SpillStore,
    cautions: list[str],
    rejected: list[str],
) -> list[Piece]:
    videos = {
        video: reading.likely_frame_options(path, inputs.starts[path])
        for path, video in inputs.videos.items()
        if _is_wanted(video, inputs.starts[path], reading.window)
    }
    if reading.advice and videos:
        listener.inform(reading.advice)
    tracked, pieces = tracked_videos(videos, reading.networks, reading.workers, listener, reading.causal), []
    for path, name in inputs.names.items():
        try:
            clips: Iterable[StoredClip] = []
            if (video := inputs.videos.get(path)) and video in videos:
                clips = [_of_video(video, name, inputs.starts[path], next(tracked), cautions)]
            elif video:
                _require_date(path, inputs.starts[path], reading.window)
            elif reading.stored and is_site_file(path):
                clips = reading.stored(path)
            else:
                clips = read_clips(path, name, reading.tables, cautions.append)
            pieces += [_piece(path, one, reading, spill) for one in clips]
        except SettingError:
            raise
        except InputError as error:
            rejected.append(str(error))
    return pieces


def _analysed_for_its_camera(piece: Piece, inputs: Inputs, reading: ReadOptions, listener: Listener) -> Piece:
    """A video is analysed again if its camera has other ignored areas or phrases than was likely, or was moved."""
    if (video := inputs.videos.get(piece.path)) is None:
        return piece
    options = reading.clip_options(piece.clip)
    if options.fingerprint == reading.likely_frame_options(piece.path, piece.clip.start).fingerprint:
        return piece
    tracked = next(tracked_videos({video: options}, reading.networks, reading.workers, listener, reading.causal))
    if isinstance(tracked, InputError):
        raise tracked
    outline = replace(piece.content.outline, observations=tracked.observations)
    return replace(piece, content=replace(piece.content, outline=outline))


def _is_wanted(video: VideoFile, start: datetime | None, window: TimeWindow) -> bool:
    """A video that lies wholly outside the window is not tracked at all."""
    if not (window and start):
        return not window
    first_s, last_s = window.seconds_after(start)
    return last_s > 0 and (first_s <= 0 or first_s < real_duration_s(video))


def _require_date(path: Path, start: datetime | None, window: TimeWindow) -> None:
    if window and start is None:
        raise InputError(f"{path}: it has no date, so --since and --until cannot choose from it")


def _by_camera(pieces: list[Piece], names: dict[Path, str], known: KnownCameras) -> dict[str, list[Piece]]:
    """Clips of one camera that share a name are told apart by their files."""
    clips = with_cameras([(piece.path, piece.clip) for piece in pieces], known.views, known.cameras)
    owners: dict[tuple[str, str], tuple[Path, str]] = {}
    by_camera = defaultdict(list)
    for piece, clip in zip(pieces, clips, strict=True):
        if owners.setdefault((clip.camera, clip.name), owner := (piece.path, piece.stated_camera)) != owner:
            parts = names.get(piece.path, printable(piece.path.name)), piece.stated_camera, clip.name
            clip = replace(clip, name="/".join(filter(None, parts)))
        by_camera[clip.camera].append(replace(piece, clip=clip))
    return by_camera


def _piece(path: Path, stored: StoredClip, reading: ReadOptions, spill: SpillStore) -> Piece:
    clip, camera = stored.clip, reading.camera_of(path, stored.clip.named_by_user)
    clip = replace(clip, camera=camera, named_by_user=True) if camera else clip
    _require_date(path, clip.start, reading.window)
    tracks = stored.tracks if reading.keeps_poses else stored.tracks.drop("pose", strict=False)
    content = spill.put_recording(Recording((clip,), (0.0,), tracks, observations=stored.observations))
    return Piece(path, content.outline.clips[0], content, stored.follows, stored.one_person, stored.clip.camera)


def _with_people_together(pieces: list[Piece], spill: SpillStore) -> list[Piece]:
    """A folder of skeleton files, one for each person, is one clip."""
    others, folders = [piece for piece in pieces if not piece.one_person], defaultdict(list)
    for piece in pieces:
        if piece.one_person:
            folders[piece.path.absolute().parent].append(piece.content)
    for folder, name in clip_names(list(folders)).items():
        content = spill.put_recording(people_in_one_clip([person.open() for person in folders[folder]], name))
        others.append(Piece(folder, content.outline.clips[0], content))
    return others


def _of_video(
    file: VideoFile, name: str, start: datetime | None, video: TrackedVideo | InputError, cautions: list[str]
) -> StoredClip:
    if isinstance(video, InputError):
        raise video
    if video.damage:
        cautions.append(f"{file.path}: {video.damage}")
    clip = Clip(
        "", name, video.frame_times_s, start, video.size, file.path, view=video.view, assumed_fps=file.assumed_fps
    )
    clip = replace(clip, view_changes=video.view_changes)
    return StoredClip(clip, video.track_states, follows=False, observations=video.observations)


def _describe(camera: str, recordings: list[Recording]) -> str:
    names = list(dict.fromkeys(clip.name for recording in recordings for clip in recording.clips))
    listed = ", ".join(names if len(names) <= 6 else [*names[:3], "...", names[-1]])
    joined = f" joined into {len(recordings)}" if len(recordings) < len(names) else ""
    length = duration_words(sum(recording.duration_s for recording in recordings))
    dates = dating([clip for recording in recordings for clip in recording.clips])
    return f"Camera {camera}: {len(names)} clip{'s' * (len(names) > 1)}{joined}, {length} ({listed}), {dates}"


def dating(clips: list[Clip]) -> str:
    """When the footage begins, or that it has no date."""
    starts = [start for clip in clips if (start := clip.wall_time(clip.frame_times_s[0]))]
    if not starts:
        return "with no date"
    undated = len(clips) - len(starts)
    first = min(starts, key=datetime.timestamp)
    return f"from {first:%Y-%m-%d %H:%M:%S %Z}" + f", and {undated} with no date" * bool(undated)
