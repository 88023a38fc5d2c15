"""A live camera's notes beside its models: the view and the size that its zones were drawn on, and its dark hours."""

import json
import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from oddsight.core.errors import OddsightError
from oddsight.core.frame import Size
from oddsight.formats.atomic import staged_file
from oddsight.pipeline.camera_faults import DarkHours

log = logging.getLogger(__name__)


class CameraNotes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._rules, self.rules_view, self.dark_hours = "", "", DarkHours()
        self._drawing, self._drawn_size = "", (0, 0)
        with suppress(OSError, ValueError, KeyError, TypeError):  # What is lost is learned again.
            notes = json.loads(path.read_bytes())
            self._rules, self.rules_view, self.dark_hours = (
                notes["rules"],
                notes["view"],
                DarkHours(notes["dark_hours"]),
            )
            self._drawing, self._drawn_size = notes["drawing"], (notes["size"][0], notes["size"][1])

    def drawn_size(self, drawing: str, present_size: Size) -> Size:
        """For a camera that states none. Points that have changed were drawn at the present size."""
        if drawing != self._drawing:
            self._drawing, self._drawn_size = drawing, present_size
            self._save()
        return self._drawn_size

    def set_rules(self, rules: str, present_view: str) -> None:
        """Zones and lines that have changed were drawn on the present view."""
        if rules != self._rules:
            self._rules, self.rules_view = rules, present_view
            self._save()

    def add_darkness(self, start: datetime, duration_s: float) -> None:
        self.dark_hours.learn(start, duration_s)
        self._save()

    def _save(self) -> None:
        notes: dict[str, object] = {
            "rules": self._rules,
            "view": self.rules_view,
            "dark_hours": sorted(self.dark_hours.hours),
        }
        notes |= {"drawing": self._drawing, "size": list(self._drawn_size)}
        try:
            with staged_file(self._path) as staging:
                staging.write_text(json.dumps(notes))
        except (OSError, OddsightError) as error:  # A full disk must not stop the camera.
            log.warning("%s", error)
