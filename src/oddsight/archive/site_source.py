"""A site as a source: its store and its recordings, whether or not `watch` is running."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.archive.source import CameraFacts, FootageFile, Source
from oddsight.core.errors import InputError
from oddsight.core.frame import Size
from oddsight.core.site import Search
from oddsight.core.time_axis import Span
from oddsight.formats.model_folder import maker_of
from oddsight.formats.segments import SEGMENT_S
from oddsight.formats.site_file import SiteFile
from oddsight.formats.time_zones import zone_named
from oddsight.formats.video import Video
from oddsight.networks.recognisers import Encoders
from oddsight.pipeline.models import load_models
from oddsight.recording.drawing import rule_outlines
from oddsight.recording.recorder import kept_path, named_start_s, recent_folder
from oddsight.store.coverage import Layer
from oddsight.store.retention import clip_path
from oddsight.store.second_masks import Masks, masks_of, union
from oddsight.store.segments import segments_between
from oddsight.store.state import State

_USUAL_SEGMENT_S = 3 * SEGMENT_S


class SiteSource(Source):
    moved_advice = "It has been deleted, or another machine has recorded it"

    def __init__(self, site: Callable[[], SiteFile], state: State) -> None:
        """`site` gives the version that is in force."""
        super().__init__(state.folder, state.database, state.node, zone_named(site().site.timezone))
        self._site, self._state = site, state

    @property
    def search_settings(self) -> Search:
        return self._site().search_settings()

    def cameras(self) -> list[str]:
        return list(dict.fromkeys([*self._site().site.cameras, *super().cameras()]))

    def seconds(self, camera: str, layer: Layer, span_s: Span | None = None) -> Masks:
        recent = self._recent(camera) if layer == "footage" else ()
        return union(super().seconds(camera, layer, span_s), masks_of((one.start_s, one.end_s) for one in recent))

    def stored_clip(self, event: str) -> Path | None:
        return path if (path := clip_path(self._state.clips, event)).is_file() else None

    def files(self, camera: str, since_s: float, until_s: float) -> list[FootageFile]:
        # A segment gets its row before it is moved, so in this order none is missed.
        files = {
            one.paths[0].name: one for one in self._recent(camera) if one.start_s <= until_s and since_s < one.end_s
        }
        for row in segments_between(self.database, camera, since_s, until_s):
            path = self._state.recordings / row.path
            files.setdefault(path.name, FootageFile((path,), row.start_s, row.start_s, row.end_s))
        return sorted(files.values(), key=lambda one: one.start_s)

    def facts(self, camera: str, size: Size | None = None) -> CameraFacts:
        site = self._site()
        if not (entry := site.site.cameras.get(camera)):
            return CameraFacts(site.site.watch.privacy, [])
        in_metres = size and any(rule.units == "metres" for _, rule in entry.rules())
        ground = site.ground(camera, entry.size or size) if in_metres else None
        return CameraFacts(
            site.site.privacy_of(camera), rule_outlines(entry, ground, on_plan=False), entry.size, rules=entry
        )

    def recognition(self, camera: str, encoders: Encoders) -> RecognitionConfig | None:
        site = self._site()
        folders = [site.path.parent / folder for folder in site.site.watch.models]
        _, config = load_models([one for one in folders if maker_of(one) == "teach"], {}, encoders, recognition=True)
        return config and config.under(site.site, camera)

    def _recent(self, camera: str) -> list[FootageFile]:
        """The last minutes, of which the store knows nothing yet."""
        paths = recent_folder(self._state.recordings, camera).glob("*.mkv")
        begun = sorted((start_s, path) for path in paths if (start_s := named_start_s(path)) is not None)
        files = []
        for (start_s, path), later in zip_longest(begun, begun[1:]):
            with suppress(OSError, InputError):  # It has just been moved, or has no frame yet.
                end_s = _end_s(path, start_s, later[0] if later else None)
                files.append(FootageFile((path, kept_path(path, start_s)), start_s, start_s, end_s))
        return files


def _end_s(path: Path, start_s: float, next_start_s: float | None) -> float:
    """Opening each file would be slow, so that is left for one that was not written as it happened."""
    status = path.stat()
    if 0 < status.st_mtime - start_s < _USUAL_SEGMENT_S:
        return min(status.st_mtime, next_start_s or status.st_mtime)
    return start_s + _measured_s(path, status.st_size)


@lru_cache(10_000)
def _measured_s(path: Path, size_bytes: int) -> float:
    with Video(path) as video:
        return video.measure_duration_s()
