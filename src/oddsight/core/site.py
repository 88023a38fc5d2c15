"""The site file: each camera's footage, calibration, zones and lines. docs/site-file.md explains the keys."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

import shapely
from pydantic import AfterValidator, Field, model_validator

from oddsight.core.findings import CAMERA_KINDS, KINDS, SCENE_KINDS, SEARCH_MATCH, SELECTABLE_KINDS
from oddsight.core.frame import LABELS
from oddsight.core.keys import LOWER_CASE, ONE_OR_MANY, Schedule, Strict, one_of
from oddsight.core.settings import LEFT_AFTER_S, Privacy
from oddsight.core.watch_settings import AlertRate, Mqtt, Notification, Record, Watch, Webhook

_MOST_POINTS = 1000
Point = tuple[float, float]
Triple = tuple[float, float, float]


def _simple(polygon: list[Point]) -> list[Point]:
    shape = shapely.Polygon(polygon)
    if not shape.convex_hull.area:
        raise ValueError("its corners lie on one line")
    if not shape.is_valid:
        raise ValueError(f"the outline crosses itself ({shapely.is_valid_reason(shape)}); list the corners in order")
    return polygon


Polygon = Annotated[list[Point], Field(min_length=3, max_length=_MOST_POINTS), AfterValidator(_simple)]
Label = Annotated[str, LOWER_CASE, one_of(lambda: LABELS, f"one of {', '.join(LABELS)}")]
Kind = Annotated[str, LOWER_CASE]
Recognised = Annotated[str, LOWER_CASE, one_of(lambda: SELECTABLE_KINDS, f"one of {', '.join(SELECTABLE_KINDS)}")]
_DOER = re.compile(
    r"(an? |the |two |some )?(person|people|someone|somebody|m[ae]n|wom[ae]n|child(ren)?|crowd)\b.*ing\b"
)


class Origin(Strict):
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    y_bearing_deg: float = 0.0
    """Clockwise from north to the floor's y axis."""


class Plan(Strict):
    picture: Path
    top_left: Point
    bottom_right: Point

    @model_validator(mode="after")
    def _has_area(self) -> Self:
        if any(one == other for one, other in zip(self.top_left, self.bottom_right, strict=True)):
            raise ValueError("top_left and bottom_right must differ in both x and y")
        return self


class Calibration(Strict):
    image: list[Point] | None = Field(default=None, max_length=_MOST_POINTS)
    world: list[Point] | None = None
    matrix: tuple[Triple, Triple, Triple] | None = None
    distortion: list[float] = []
    rotation: Triple | tuple[Triple, Triple, Triple] | None = None
    translation: Triple | None = None
    tsai: Path | None = None
    origin: Origin | None = None
    plan: Plan | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for keys in (("image", "world"), ("matrix", "rotation", "translation")):
            if 0 < sum(getattr(self, key) is None for key in keys) < len(keys):
                raise ValueError(f"give all of {', '.join(keys)}, or none")
        if self.matrix and self.tsai:
            raise ValueError("give tsai or matrix, not both")
        if len(self.distortion) not in (0, 4, 5, 8, 12, 14) or (self.distortion and not self.matrix):
            raise ValueError("distortion needs matrix, and has 4, 5, 8, 12 or 14 numbers, as in OpenCV")
        if len(self.image or ()) != len(self.world or ()):
            raise ValueError(f"image has {len(self.image or ())} points and world has {len(self.world or ())}")
        return self


class Rule(Strict):
    units: Annotated[Literal["pixels", "metres"], LOWER_CASE] = "pixels"
    classes: Annotated[list[Label] | None, ONE_OR_MANY] = None
    schedule: Schedule = []


class Zone(Rule):
    polygon: Polygon
    kind: Annotated[
        Literal["area", "restricted", "protected", "loitering", "ignore", "walkable", "road"], LOWER_CASE
    ] = "area"
    loiter_s: float | None = Field(default=None, gt=0)
    most_occupants: int | None = Field(default=None, ge=0)
    reached_from: Polygon | None = None
    approach_chance: float | None = Field(default=None, gt=0, lt=1)
    approach_s: float = Field(default=3.0, gt=0)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.kind == "protected" and self.units != "pixels":
            raise ValueError("a protected object's outline is drawn in pixels")
        if self.reached_from and self.kind != "protected":
            raise ValueError('reached_from needs kind = "protected"')
        return self


class Line(Rule):
    points: tuple[Point, Point]
    inside: Point | None = None
    alert: Annotated[Literal["in", "out", "both", "none"], LOWER_CASE] = "both"

    @model_validator(mode="after")
    def _has_sides(self) -> Self:
        if self.points[0] == self.points[1]:
            raise ValueError("its two points are the same")
        if self.inside and not shapely.Polygon([*self.points, self.inside]).area:
            raise ValueError("inside lies on the line")
        return self


class Mask(Strict):
    picture: Path
    """White where one may walk."""
    to_metres: tuple[Triple, Triple, Triple] | None = None
    """A homography from its pixels to the floor. Without it, it is a picture of the camera's view."""


class Phrase(Strict):
    text: str = Field(min_length=2, max_length=200)
    name: str = Field(pattern=r"^[\w-]{1,200}$")
    """The kind of its events."""
    action: bool
    """Whether it is something that people do, rather than a thing."""

    @model_validator(mode="before")
    @classmethod
    def _completed(cls, given: Any) -> Any:
        given = {"text": given} if isinstance(given, str) else given
        if not (isinstance(given, dict) and isinstance(given.get("text"), str)):
            return given
        text = " ".join(given["text"].lower().split())
        name = "-".join(word for word in re.findall(r"\w+", text) if word not in ("a", "an", "the"))
        # A phrase may add to what the scene analyser finds. The other names are columns of `recognize`, or rules.
        if given.get("name", name) in (
            *(set(KINDS) - set(SCENE_KINDS)),
            "normal",
            "person",
            "file",
            "label",
            "start",
            "end",
        ):
            raise ValueError(f'{given.get("name", name)!r} is taken; write {{ text = "...", name = "..." }}')
        return {"name": name, "action": bool(_DOER.match(text))} | given | {"text": text}


Phrases = Annotated[list[Phrase], ONE_OR_MANY, Field(max_length=50)]


class Camera(Strict):
    source: str | None = Field(default=None, repr=False)
    record_source: str | None = Field(default=None, repr=False)
    certificate: str | None = None
    record: Record | None = None
    loop: bool = False
    alerts_per_day: AlertRate | None = None
    privacy: Annotated[Privacy | None, LOWER_CASE] = None
    size: tuple[int, int] | None = None
    ground: Calibration = Calibration()
    zones: dict[str, Zone] = {}
    lines: dict[str, Line] = {}
    walkable: Mask | None = None
    attributes: dict[str, bool | int | float | str] = {}
    recognize: Annotated[list[Recognised] | None, ONE_OR_MANY] = None
    phrases: Phrases = []
    left_after_s: float = Field(default=LEFT_AFTER_S, gt=0)

    def rules(self) -> list[tuple[str, Rule]]:
        """With their keys."""
        return [(f"{key}.{name}", rule) for key in ("zones", "lines") for name, rule in getattr(self, key).items()]

    def pixel_points(self) -> dict[str, list[Point]]:
        """Everything that is drawn on the picture, by its key."""
        shapes = {f"zones.{name}.polygon": zone.polygon for name, zone in self.zones.items() if zone.units == "pixels"}
        shapes |= {
            f"lines.{name}.points": [*line.points] for name, line in self.lines.items() if line.units == "pixels"
        }
        return shapes | ({"ground.image": self.ground.image} if self.ground.image else {})


class Search(Strict):
    crops: bool = True
    """Whether pictures of those who were seen, and their vectors, are kept."""
    reid_model: Path | None = None


class Site(Strict):
    timezone: Annotated[str, one_of(available_timezones, "a time zone, such as Europe/Rome")] | None = None
    priority: list[Kind] = []
    recognize: Annotated[list[Recognised], ONE_OR_MANY] = list(SELECTABLE_KINDS)
    phrases: Phrases = []
    cameras: dict[str, Camera] = {}
    search: Search = Search()
    watch: Watch = Watch()
    mqtt: Mqtt | None = None
    webhooks: list[Webhook] = Field(default=[], max_length=50)
    notify: list[Notification] = Field(default=[], max_length=50)

    @model_validator(mode="after")
    def _knows_its_kinds(self) -> Self:
        kinds = [*KINDS, *(phrase.name for phrase in self.every_phrase())]
        if wrong := [kind for kind in self.priority if kind not in kinds]:
            raise ValueError(f"priority: {wrong[0]!r} is not one of {', '.join(kinds)}")
        routes = [("mqtt", self.mqtt)] + [
            (f"{key}.{at}", one) for key in ("webhooks", "notify") for at, one in enumerate(getattr(self, key))
        ]
        for key, route in routes:
            if route and (unknown := set(route.cameras) - set(self.cameras)):
                raise ValueError(f"{key}.cameras: there is no camera {min(unknown)}")
            # A taught model brings kinds of its own.
            if (
                route
                and not self.watch.models
                and (unknown := set(route.kinds) - {*kinds, *CAMERA_KINDS, SEARCH_MATCH})
            ):
                raise ValueError(f"{key}.kinds: {min(unknown)!r} is not a kind of event")
        return self

    def every_phrase(self) -> list[Phrase]:
        phrases = [*self.phrases, *(phrase for camera in self.cameras.values() for phrase in camera.phrases)]
        return list({phrase.name: phrase for phrase in phrases}.values())

    def privacy_of(self, name: str) -> Privacy:
        return self.cameras[name].privacy or self.watch.privacy

    def record_of(self, name: str) -> Record:
        """Under a privacy mode, no source footage may touch the disk."""
        return (self.cameras[name].record or self.watch.record) if self.privacy_of(name) == "none" else "off"

    def recognition(self, name: str | None) -> tuple[list[str], list[Phrase]]:
        """The built-in kinds and the phrases that a camera looks for."""
        camera = self.cameras.get(name or "", Camera())
        phrases = {phrase.name: phrase for phrase in (*self.phrases, *camera.phrases)}
        return self.recognize if camera.recognize is None else camera.recognize, list(phrases.values())

    def camera_of(self, path: Path) -> str | None:
        """The camera whose `source`, a path or a glob, matches the end of the path or of one of its folders."""
        places = [path.resolve(), *path.resolve().parents, path.absolute()]
        for name, camera in self.cameras.items():
            if camera.source and any(place.match(camera.source) for place in places):
                return name
        return None
