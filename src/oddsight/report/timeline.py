"""A camera's row of the report's timeline."""

import math
from typing import Any

from oddsight.core.time_axis import merged
from oddsight.store.second_masks import bars_of, masks_of
from oddsight.workflows.scan_cameras import CameraScan

_JOINED_WITHIN_S = 2.0


def timeline_row(camera: CameraScan, most_bins: int) -> dict[str, Any]:
    """Only what has footage is divided into bins, so days without any cost nothing."""
    step_s = math.ceil(camera.duration_s / most_bins) or 1
    spans_s = merged(camera.footage_spans_s(), max(step_s, _JOINED_WITHIN_S))
    edges_s = [
        edge_s
        for start_s, end_s in spans_s
        for edge_s in (*range(math.floor(start_s), math.ceil(end_s), step_s), math.ceil(end_s))
    ]
    return {
        "name": camera.name,
        "footage": [[round(start_s, 2), round(end_s, 2)] for start_s, end_s in spans_s],
        "activity": bars_of(masks_of(camera.active_spans_s()), sorted(set(edges_s))),
    }
