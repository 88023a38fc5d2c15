"""What every analyser reports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

TRAJECTORY, RULES, ACTIONS, SCENE, CAMERA = "trajectory", "rules", "actions", "scene", "camera"
"""The sources of the built-in analysers."""


class Place(NamedTuple):
    """Where something is, in pixels, or in metres for tracks that have no pixels."""

    x: float
    y: float
    height: float
    """Of a body there. Nearness is measured in these."""


@dataclass(slots=True)  # A frozen one takes several times as long to make, and a busy zone makes millions.
class Observation:
    """One analyser's report of one unusual thing. It is never changed. Times are seconds into the recording."""

    source: str
    """The analyser."""
    kind: str
    start: float
    """When the thing began, as far as the analyser knows."""
    end: float
    """When it was observed."""
    score: float
    """About -log10 of its chance under normal. 12 is the top of the scale."""
    confirmed: bool = True
    """False if it may be noise, so that it counts only if it is repeated."""
    detected: bool = True
    """False if its box was only carried on from an earlier frame. Such repeats count once a detection joins them."""
    track: int | None = None
    of_people: bool = False
    """Whether it is something that people do, even if none of them has a track."""
    place: Place | None = None
    region: tuple[float, float, float, float] | None = None
    """The box in the picture that shows it, as x1, y1, x2, y2."""
    zone: str | None = None
    """The zone or line of a rule."""
    case: int | None = None
    """Observations of one kind and zone with the same case are one matter, whatever their tracks."""
    signal: str = ""
    """What was measured, where one kind has several signs."""
    subject: str = ""
    """The object's class, a part of the body, or what the picture looks like."""
    measured: float = 0.0
    usual: float = 0.0
    unit: str = ""
    reason: str = ""
    """A sentence for a person. The built-in signals have theirs in `events.wording`."""
    rank: int = 0
    """Orders the kinds that users add."""
    is_crowd: bool = False
    """Whether it is of many people at once. Others of its kind at that time belong to it, wherever they are."""
    grows: bool = False
    """Whether `measured` grows while the score stays, as the time for which someone lies does."""
    was_handled: bool = False
    """For a change: whether its track has touched it, and has not only stood near."""
    is_cue: bool = False
    """A cue raises no event. An analyser that knows the site and the tracks may make an observation of it."""
    before_s: float | None = None
    """For a change: when its region last looked as it had."""
    before: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The empty view of that time, since a live camera may no longer have the footage. It is never stored."""


def shifted(observations: Iterable[Observation], by_s: float) -> list[Observation]:
    return [
        replace(
            one,
            start=one.start + by_s,
            end=one.end + by_s,
            before_s=None if one.before_s is None else one.before_s + by_s,
        )
        for one in observations
    ]


def with_track_ids(observations: Iterable[Observation], ids: Mapping[int, int]) -> list[Observation]:
    """Follow a renumbering of the tracks. An observation outlives its track, if that is not among `ids`."""
    return [one if one.track is None else replace(one, track=ids.get(one.track)) for one in observations]
