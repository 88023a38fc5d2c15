"""The reason for a finding: who did what, and where, in words for a guard.

A number appears only where it means something to a person. The finding keeps what was measured.
"""

from oddsight.core.frame import CYCLES, PERSON, VEHICLES, Size
from oddsight.core.observations import SCENE, Observation

_SLOW_DOINGS = {"wandering": "wandering about", "slow-linear": "creeping along", "stationary": "standing still"}
_POSTURES = {
    "head": "holding their head in an unusual way",
    "trunk": "bending or leaning in an unusual way",
    "arms": "moving their arms in an unusual way",
    "legs": "moving their legs in an unusual way",
}
_SURGES = {
    "surge": "have suddenly begun to run",
    "scatter": "are running apart",
    "converge": "are running toward one spot",
}
_NUMBERS = ("three", "four", "five", "six", "seven", "eight", "nine", "ten")
_TRAFFIC = (*CYCLES, *VEHICLES)
_KM_H_PER_M_S = 3.6


def reason(observation: Observation, size: Size | None = None, runners: int = 1) -> str:
    """`size` is the picture's. `runners` counts those who run together."""
    if observation.reason:
        return observation.reason
    if observation.signal == "speed":
        text = _speed(observation, runners)
    elif observation.signal in ("fall", "recognised"):
        text = _recognised(observation) + _where(observation, size)
    elif observation.source == SCENE:
        text = _of_scene(observation) + ("" if observation.zone else _where(observation, size))
    else:
        text = _broken_rule(observation) or _unusual_track(observation)
    return f"{text[0].upper()}{text[1:]}."


def _recognised(observation: Observation) -> str:
    match observation.kind:
        case "fall":
            return "a person has fallen and is on the ground"
        case "fire":
            return "fire"
        case "smoke" if observation.source == SCENE:
            return "smoke"
        case "collision" if observation.source == SCENE:
            return "there seems to have been a road accident"
        case "fight":
            return "people seem to be fighting"
        case "firearm":
            return "a person seems to be holding a gun"
    return f"this looks like {observation.subject}"


def _of_scene(observation: Observation) -> str:
    measured = observation.measured
    match observation.signal:
        case "lying":
            return f"a person has been lying on the ground for {_duration(measured)}"
        case "blast":
            return "a blast or a sudden flame"
        case "object-left":
            return f"an object has been left, and nobody has been with it for {_duration(measured)}"
        case "object-removed" if observation.zone:
            return f"an object is gone from {observation.zone}, which is protected"
        case "object-removed":
            return "an object that was there is gone"
        case "flow":
            return f"something is moving about {_times(measured)} as fast as is usual at that spot"
    return f"{measured:.0f} or more people {_SURGES[observation.signal]}"


def _where(observation: Observation, size: Size | None) -> str:
    """Nothing for a region that is most of the picture."""
    if observation.region is None or size is None:
        return ""
    x1, y1, x2, y2 = observation.region
    if (x2 - x1) * (y2 - y1) > 0.6 * size[0] * size[1]:
        return ""
    row = _third((y1 + y2) / 2 / size[1], "top", "bottom")
    column = _third((x1 + x2) / 2 / size[0], "left", "right")
    part = f"{row} {column}".strip()
    return f", at the {part} of the picture" if part else ", in the middle of the picture"


def _third(share: float, first: str, last: str) -> str:
    if share < 1 / 3:
        return first
    return last if share > 2 / 3 else ""


def _broken_rule(observation: Observation) -> str | None:
    who, zone, measured, usual = _who(observation), observation.zone, observation.measured, observation.usual
    match observation.signal:
        case "touch":
            return f"{who} is reaching into {zone}, which is protected"
        case "zone-entry" if measured < 1:
            return f"{who} has entered {zone}, which is restricted"
        case "zone-entry":
            return f"{who} has been in {zone}, which is restricted, for {_duration(measured)}"
        case "zone-approach":
            return f"{who} is heading for {zone}, and may be there within {_duration(usual)}"
        case "loitering":
            return f"{who} has been in {zone} for {_duration(measured)}, and the limit is {_duration(usual)}"
        case "crossing-in" | "crossing-out":
            speed = f", at {_KM_H_PER_M_S * measured:.0f} km/h" if observation.unit == "metres" else ""
            return f"{who} crossed {zone}, going {observation.signal.removeprefix('crossing-')}{speed}"
        case "occupancy":
            return f"{measured:.0f} {'is' if measured == 1 else 'are'} in {zone} at once, and the limit is {usual:.0f}"
    return None


def _speed(observation: Observation, runners: int) -> str:
    who, measured, usual = _who(observation), observation.measured, observation.usual
    faster = f"about {_times(measured / usual)} as fast as"
    if observation.kind == "running":
        doing = f"{runners} people are running" if runners > 1 else f"{who} is running"
        return f"{doing}, {faster} people walk here"
    if observation.unit == "metres" and observation.subject in _TRAFFIC:
        speed, usual_speed = _KM_H_PER_M_S * measured, _KM_H_PER_M_S * usual
        return f"{who} is going at {speed:.0f} km/h, where traffic here goes at {usual_speed:.0f} km/h"
    return f"{who} is moving {faster} {_others(observation)} here"


def _unusual_track(observation: Observation) -> str:
    who, others, measured = _who(observation), _others(observation), observation.measured
    slow_doing = _SLOW_DOINGS.get(observation.kind, "getting nowhere")
    match observation.signal:
        case "linger":
            return f"{who} has been {slow_doing} for longer than is usual at that spot"
        case "duration":
            usual = _duration(observation.usual)
            return f"{who} has been {slow_doing} for {_duration(measured)}, where it takes {usual} to pass"
        case "heading":
            return f"{who} is going against the usual direction here"
        case "place":
            distance = f"{measured:.0f} m " if observation.unit == "metres" and measured >= 1 else ""
            return f"{who} is {distance}off the usual paths"
        case "size":
            return f"{who} looks about {_times(measured / observation.usual)} as tall as is usual at that spot"
        case "shape" if observation.kind == "unusual-pose":
            return f"{who} is not upright, or is carrying something wide"
        case "shape":
            return f"{who} looks much wider than is usual here"
        case "jolt":
            return f"{who} is moving in sudden jerks"
        case "posture":
            return f"a person is {_POSTURES[observation.subject]}"
        case "skeleton":
            return f"{who} is moving their body unlike anyone in the normal footage"
        case "forecast":
            return f"{who} has suddenly changed speed or direction"
        case "rebuilding":
            return f"{who} is taking a path unlike those of {others} here"
        case "route":
            return f"{who} is taking a route that hardly anyone takes here"
        case "own":
            return f"{who} is rated unusual by {observation.unit}"
        case "hour":
            return f"{who} is here at an hour when hardly anyone comes"
        case "class":
            return f"{who}, which is rarely seen here"
    raise ValueError(f"an observation of {observation.kind!r} from {observation.source!r} needs a reason")


def _who(observation: Observation) -> str:
    subject = observation.subject
    if not subject:
        return "someone" if observation.kind in ("running", "unusual-pose", "touch") else "something"
    return f"{'an' if subject[0].lower() in 'aeiou' else 'a'} {subject}"


def _others(observation: Observation) -> str:
    if observation.subject in _TRAFFIC:
        return "traffic"
    return "people" if observation.subject == PERSON else "others"


def _times(ratio: float) -> str:
    if ratio < 1.75:
        return "one and a half times"
    whole = round(ratio)
    if whole == 2:
        return "twice"
    return f"{_NUMBERS[whole - 3] if whole <= 10 else whole} times"


def _duration(duration_s: float) -> str:
    if duration_s < 120:
        return f"{duration_s:.0f} s"
    return f"{duration_s / 60:.0f} minutes" if duration_s < 7200 else f"{duration_s / 3600:.0f} hours"
