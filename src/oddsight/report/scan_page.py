"""The report of a scan. Its size is capped, whatever the size of the input."""

from dataclasses import dataclass
from pathlib import Path

from oddsight.core.findings import Event
from oddsight.core.listener import Listener
from oddsight.core.settings import Privacy
from oddsight.core.tracks import Recording
from oddsight.pipeline.footage import Footage
from oddsight.pipeline.scanning import CameraScan
from oddsight.report import media
from oddsight.report.pages import MEDIA, write_page
from oddsight.report.timeline import Timeline

_MOST_EVENTS, _MOST_CLIPS, _MOST_MOMENTS, _MOST_CAMERAS = 500, 40, 6, 64
_SEVERITIES = ("critical", "warning", "info")


@dataclass
class _Card:
    event: Event
    recording: Recording
    axis_s: float
    has_media: bool = False


def write_scan_report(
    folder: Path, cameras: list[CameraScan], footage: Footage, alerts_per_day: float, privacy: Privacy,
    listener: Listener,
) -> None:  # fmt: skip
    timelines = {camera.name: Timeline(camera) for camera in cameras}

    def ranked(which: str) -> list[_Card]:
        cards = [
            _Card(event, scanned.recording, timelines[camera.name].origins_s[event.clip] + event.start)
            for camera in cameras
            for scanned in camera.scans
            for event in getattr(scanned, which)
        ]
        return sorted(cards, key=lambda card: (_SEVERITIES.index(card.event.severity), -card.event.score))

    events, moments = ranked("events"), ranked("moments")[:_MOST_MOMENTS]
    shown = sorted(cameras, key=lambda camera: -sum(len(scanned.events) for scanned in camera.scans))[:_MOST_CAMERAS]
    shown.sort(key=lambda camera: camera.name)
    (folder / MEDIA).mkdir()
    filmed = events[:_MOST_CLIPS] + moments
    with listener.task("Drawing the report", len(filmed) + len(shown)) as report:
        for done, card in enumerate(filmed, start=1):
            media.write_event_media(card.event, card.recording, footage.site, privacy, folder / MEDIA / card.event.id)
            card.has_media = True
            report(done)
        for index, camera in enumerate(shown):
            if len(camera.lesson.flow):
                recordings = [scanned.recording for scanned in camera.scans]
                media.write_flow_picture(recordings, camera.lesson, privacy, folder / MEDIA / f"flow-{index}.jpg")
            report(len(filmed) + index + 1)
    write_page(
        folder, "scan.html", events=events[:_MOST_EVENTS], event_count=len(events), moments=moments, cameras=shown,
        camera_count=len(cameras), duration_s=sum(camera.duration_s for camera in cameras), cautions=footage.cautions,
        kinds=sorted({card.event.kind for card in events[:_MOST_EVENTS] + moments}), alerts_per_day=alerts_per_day,
        timelines=[timelines[camera.name].as_json() for camera in shown], privacy=privacy,
    )  # fmt: skip
