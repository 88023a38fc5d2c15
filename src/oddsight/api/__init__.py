"""The verbs. The command line calls these same functions."""

from oddsight.api.evaluating import evaluate
from oddsight.api.learning import learn
from oddsight.api.scanning import Scan, scan
from oddsight.api.tracking import track
from oddsight.core.errors import InputError

__all__ = ["InputError", "Scan", "evaluate", "learn", "scan", "track"]
