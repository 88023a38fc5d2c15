"""Where a camera hands over what it finds."""

from typing import Protocol

from oddsight.events.lifecycle import EventUpdate
from oddsight.recording.evidence import ClipRequest
from oddsight.retrieval.sightings import Sighting
from oddsight.store.rows import Stretch

Archived = ClipRequest | Stretch | list[Sighting]


class EventSink(Protocol):
    """It never makes the analysis wait."""

    def submit(self, update: EventUpdate, jpeg: bytes | None = None) -> None: ...

    def archive(self, work: Archived) -> None: ...
