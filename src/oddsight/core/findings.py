"""What was unusual: the kinds, a method's evidence row by row, and events for a person to read."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NotRequired, Self, TypedDict, get_args

import numpy as np
import polars as pl

SLOW_KINDS = ("wandering", "slow-linear", "stationary")
RECOGNISED = ("fire", "firearm", "fight", "fall")
"""What `recognize` tells apart."""
OBJECT_KINDS = ("object-removed", "object-left")
SCENE_KINDS = ("smoke", "collision", *OBJECT_KINDS)
SELECTABLE_KINDS = (*RECOGNISED, *SCENE_KINDS)
"""A site file's `recognize` chooses among these."""
RULE_KINDS = ("touch", "zone-entry", "loitering", "line-crossing", "occupancy", "zone-approach")
_DANGERS = ("fire", "firearm", "fight", "smoke", "collision", "fall")
CRITICAL_KINDS = (*_DANGERS, "touch")
KINDS = (
    *(*_DANGERS, *OBJECT_KINDS, *RULE_KINDS),
    *("running", "wrong-way", "unusual-object", "unusual-place", "unusual-route", "unusual-time", "unusual-pose"),
    *(*SLOW_KINDS, "unusual-motion"),
)
"""In order of priority: an event takes the first kind among its findings. Users' own follow `fall`."""

CAMERA_KINDS = tuple(f"camera-{fault}" for fault in ("offline", "blocked", "moved", "frozen", "failing"))
SEARCH_MATCH = "search-match"

EVIDENCE = pl.Schema(
    {
        "row": pl.Int64(),
        "signal": pl.String(),
        "kind": pl.String(),
        "score": pl.Float64(),
        "alerting": pl.Boolean(),
        "subject": pl.String(),
        "measured": pl.Float64(),
        "usual": pl.Float64(),
        "unit": pl.String(),
        "zone": pl.String(),
        "case": pl.Int64(),
    }
)
"""`zone` names a rule's zone or line. Rows with the same `case` in it are one matter, whatever their tracks."""
RULE_SCORE = 12.0
"""What a rule forbids is at the top of the scale."""
WORTH_NOTING = 0.3


def rank_of(kind: str) -> float:
    return KINDS.index(kind) if kind in KINDS else len(_DANGERS) - 0.5


def evidence_table(rows: np.ndarray, scores: np.ndarray, alerting: np.ndarray, **facts: Any) -> pl.DataFrame:
    """`EVIDENCE` for those of `rows` that stand out. A fact is one value, or one for each row."""
    noted = np.flatnonzero((scores > WORTH_NOTING) | alerting)
    columns = {"row": rows, "score": scores, "alerting": alerting, **facts}
    table = pl.DataFrame({name: values[noted] for name, values in columns.items() if np.ndim(values)})
    shared = {name: pl.lit(columns.get(name)) for name in EVIDENCE if name not in table.columns}
    return table.with_columns(**shared).select(EVIDENCE.names()).cast(EVIDENCE)


@dataclass(frozen=True)
class Scored:
    """A score for each row of a chunk, and `EVIDENCE` for the rows in which some signal stands out."""

    scores: np.ndarray
    evidence: pl.DataFrame

    @classmethod
    def unknown(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), pl.DataFrame(schema=EVIDENCE))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """As if consecutive chunks had been one."""
        evidence, first = [pl.DataFrame(schema=EVIDENCE)], 0
        for part in parts:
            evidence.append(part.evidence.with_columns(pl.col("row") + first))
            first += len(part.scores)
        return cls(np.concatenate([np.empty(0), *(part.scores for part in parts)]), pl.concat(evidence))


TrackId = int | str
Severity = Literal["info", "warning", "critical"]
SEVERITIES = get_args(Severity)


class Finding(TypedDict):
    """One object doing one unusual thing, as part of an event. Times are as the event's."""

    source: str
    kind: str
    signal: str
    track: TrackId | None
    start: float
    end: float
    peak: float
    score: float
    measured: float
    usual: float
    unit: str
    zone: str | None
    reason: str
    box: NotRequired[list[float]]
    """Where the picture shows it."""
    before: NotRequired[float]
    """For an object that was left or removed: when its place last looked as it had."""


class Mark(TypedDict):
    """What is stored of a finding, to tell its look-alikes by."""

    signal: str
    subject: str
    unit: str
    measured: float
    usual: float
    place_x: float
    place_y: float
    height: float


@dataclass(frozen=True)
class Event:
    """One incident. Times are seconds into the clip in which it starts."""

    id: str
    camera: str
    clip: str
    start: float
    end: float
    time: datetime | None
    kind: str
    severity: Severity
    score: float
    tracks: list[TrackId]
    zone: str | None
    reason: str
    findings: list[Finding]
