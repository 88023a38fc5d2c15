"""The report of a scan. Its size is capped, whatever the size of the input."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, repeat
from pathlib import Path
from typing import Any

from oddsight.core.findings import SEVERITIES, Event, rank_of
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY, Explanation, Privacy
from oddsight.formats.result_folder import MEDIA
from oddsight.pipeline.footage import Footage, ReadOptions, dating
from oddsight.report import media
from oddsight.report.pages import write_page
from oddsight.report.scan_facts import zone_name
from oddsight.report.sought import sought
from oddsight.report.timeline import timeline_row
from oddsight.workflows.scan import Scanned
from oddsight.workflows.scan_cameras import CameraScan

_MOST_EVENTS, _MOST_PICTURES, _MOST_CLIPS, _MOST_MOMENTS, _MOST_CAMERAS = 10_000, 1000, 40, 6, 64
_EXAMPLES, _MOST_FINDINGS = 3, 20
_MOST_BINS, _MOST_BINS_OF_ONE = 30_000, 3000


@dataclass(frozen=True)
class ReportOptions:
    reading: ReadOptions
    alerts_per_day: float | None
    privacy: Privacy
    explain: Explanation | None


@dataclass(eq=False)
class _Card:
    event: Event
    scanned: Scanned
    time_s: float
    rank: int | None = None
    whereabouts: str = ""

    def as_json(self, written: set[str]) -> dict[str, Any]:
        """`written` has the names of the media's files."""
        event = self.event

        def files(stem: str) -> list[str]:
            return [f"{MEDIA}/{name}" for name in (f"{stem}.jpg", f"{stem}.mp4") if name in written]

        findings = [{"kind": one["kind"], "track": one["track"], "reason": one["reason"]} for one in event.findings]
        return vars(event) | {
            "time": event.time and event.time.isoformat(),
            "time_s": self.time_s,
            "rank": self.rank,
            "whereabouts": self.whereabouts,
            "kinds": sorted({one["kind"] for one in event.findings}),
            "finding_count": len(findings),
            "findings": findings[:_MOST_FINDINGS] if len(findings) > 1 else [],
            "media": files(event.id),
            "why": files(f"{event.id}-why"),
        }


def write_scan_report(
    folder: Path,
    cameras: list[CameraScan],
    footage: Footage,
    overview: dict[str, Any] | None,
    options: ReportOptions,
    listener: Listener,
) -> dict[str, Path]:
    """Return the events' pictures, by their ids."""
    events, moments = _ranked(cameras, "events"), _ranked(cameras, "moments")[:_MOST_MOMENTS]
    for rank, card in enumerate(events, start=1):
        card.rank = rank
    shown = sorted(cameras, key=lambda camera: -sum(len(scanned.events) for scanned in camera.scans))[:_MOST_CAMERAS]
    shown.sort(key=lambda camera: camera.name)
    # Each kind has examples, however far down it ranks.
    kinds = sorted(dict.fromkeys(card.event.kind for card in events), key=rank_of)
    examples = [card for kind in kinds for card in [card for card in events if card.event.kind == kind][:_EXAMPLES]]
    listed, pictured = (list(dict.fromkeys(events[:most] + examples)) for most in (_MOST_EVENTS, _MOST_PICTURES))
    filmed = {*events[:_MOST_CLIPS], *examples, *moments}
    with listener.task("Drawing the report", len(pictured + moments) + len(shown)) as report:
        _write_events(pictured + moments, filmed, options, folder / MEDIA, report)
        for index, camera in enumerate(shown):
            if len(camera.summary.flow):
                busiest = max((scanned.spilled for scanned in camera.scans), key=lambda one: one.rows)
                path = folder / MEDIA / f"flow-{index}.jpg"
                media.write_flow_picture(busiest.first_rows(), camera.summary, options.privacy, path)
            report(len(pictured + moments) + index + 1)
    written = {path.name for path in (folder / MEDIA).iterdir()}
    plateau = overview and overview["curve"] and not options.alerts_per_day
    write_page(
        folder,
        "scan.html",
        data={
            "timezone": zone_name(cameras, options.reading),
            "event_count": len(events),
            "events": [card.as_json(written) for card in listed],
            "moments": [card.as_json(written) for card in moments],
            "cameras": [timeline_row(camera, min(_MOST_BINS // len(shown), _MOST_BINS_OF_ONE)) for camera in shown],
        },
        sought=sought(cameras, options.reading),
        cameras=shown,
        overview=overview,
        camera_count=len(cameras),
        duration_s=sum(camera.duration_s for camera in cameras),
        cautions=footage.cautions,
        privacy=options.privacy,
        examples=[card.event for card in examples],
        dates=[dating(camera.clips) for camera in shown],
        alerts_per_day=None if plateau else options.alerts_per_day or ALERTS_PER_DAY,
    )
    return {card.event.id: folder / MEDIA / f"{card.event.id}.jpg" for card in pictured}


def _ranked(cameras: list[CameraScan], which: str) -> list[_Card]:
    cards = [
        _Card(event, scanned, camera.origins_s[event.clip] + event.start)
        for camera in cameras
        for scanned in camera.scans
        for event in getattr(scanned, which)
    ]
    return sorted(cards, key=lambda card: (-SEVERITIES.index(card.event.severity), -card.event.score))


def _write_events(
    cards: list[_Card], filmed: set[_Card], options: ReportOptions, folder: Path, report: Callable[[float], None]
) -> None:
    reading, privacy = options.reading, options.privacy
    site = reading.site.site if reading.site else None

    def jobs() -> Iterator[tuple[_Card, media.Scenery]]:
        """By recording, so that few sceneries are in memory."""
        for _, group in groupby(sorted(cards, key=lambda card: id(card.scanned)), lambda card: id(card.scanned)):
            own = list(group)
            yield from zip(own, repeat(media.Scenery(own[0].scanned)))

    def write(job: tuple[_Card, media.Scenery]) -> None:
        (card, scenery), stem = job, folder / job[0].event.id
        card.whereabouts = media.write_event_media(
            card.event, card.scanned, scenery, site, privacy, stem, card in filmed
        )

    with ThreadPoolExecutor(2) as pool:
        for done, _ in enumerate(pool.map(write, jobs(), buffersize=8), start=1):
            report(done)
    for card in cards:
        if options.explain and card in filmed:
            stem = folder / f"{card.event.id}-why"
            media.write_why(card.event, card.scanned, options.explain, reading, privacy, stem)
