"""The `evaluate` verb."""

from pathlib import Path
from typing import Unpack

from oddsight.api.options import AnyPath, TableChoices, table_options
from oddsight.core.errors import InputError
from oddsight.core.settings import FALSE_ALERTS_PER_HOUR


def evaluate(
    result: AnyPath,
    labels: AnyPath,
    *,
    false_alerts_per_hour: float = FALSE_ALERTS_PER_HOUR,
    ignore_smaller: float = 0.0,
    **choices: Unpack[TableChoices],
) -> dict[str, float]:
    """Measure a scan's folder or a track file against labels. The labels' columns decide the metrics.

    `ignore_smaller` leaves out tracked boxes under that share of the smallest labelled height.
    """
    from oddsight.evaluation import protocols  # scikit-learn takes a while to import.

    if not (0 <= false_alerts_per_hour < 1e9 and ignore_smaller >= 0):
        raise InputError("--false-alerts-per-hour and --ignore-smaller must be numbers of 0 or more")
    return protocols.evaluate(Path(result), Path(labels), table_options(choices), false_alerts_per_hour, ignore_smaller)
