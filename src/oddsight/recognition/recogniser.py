"""One camera's moments through all its spotters, to signs of incidents."""

from collections.abc import Callable

import polars as pl

from oddsight.core.scene import SIGNS
from oddsight.recognition.looks import Look, Spotter
from oddsight.recognition.reel import Moment, Reel

_SHORTEST_REEL_S = 2.6


class Recogniser:
    def __init__(
        self, spotters: list[Spotter], span_s: float = 0.0, note: Callable[[float, Look], None] | None = None
    ) -> None:
        """`span_s` is the longest window that a spotter needs. `note` gets every look, also those that show nothing."""
        self._spotters, self._note = spotters, note
        self._reel, self._empty = Reel(max(span_s, _SHORTEST_REEL_S)), True
        self._rows: list[tuple[object, ...]] = []

    def wants(self, t: float) -> bool:
        return self._reel.wants(t)

    def update(self, moment: Moment) -> None:
        self._reel.add(moment)
        self._empty = False
        self._spot(ending=False)

    def flush(self) -> None:
        if not self._empty:
            self._spot(ending=True)

    def signs(self) -> pl.DataFrame:
        """Those since the last call."""
        rows, self._rows = self._rows, []
        return pl.DataFrame(rows, SIGNS, orient="row") if rows else _NO_SIGNS

    def _spot(self, ending: bool) -> None:
        t = self._reel.now.t
        for spotter in self._spotters:
            for look in spotter.update(self._reel, ending):
                spotter.attention.looked_s = t
                if self._note:
                    self._note(t, look)
                if (agreement := spotter.attention.agreements[look.kind]).update(look):
                    kind = next(kind for kind in spotter.kinds if kind.name == look.kind)
                    facts = kind.name, kind.rank, kind.signal, kind.subject, look.probability, look.measured
                    self._rows.append((t, agreement.since_s, *facts, kind.of_people, *look.box.tolist()))


_NO_SIGNS = pl.DataFrame(schema=SIGNS)
