"""A search as users and programs give it, which is also how it is logged and saved."""

import base64
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from oddsight.archive.searching import Query
from oddsight.archive.source import Source
from oddsight.core.errors import InputError
from oddsight.formats.pictures import decoded
from oddsight.retrieval.colours import COLOURS
from oddsight.retrieval.index import Conditions
from oddsight.store.tracks import picture_size

Text = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]
Share = Annotated[float, Field(ge=0, le=1)]


class SearchForm(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)
    text: Text = ""
    picture: str | None = Field(default=None, repr=False)
    """A JPEG or a PNG, in Base64."""
    like: int | None = Field(default=None, ge=0, lt=2**62)
    """The id of a result."""
    camera: Text | None = None
    label: Text | None = None
    colour: Text | None = None
    direction: Literal["left", "right", "up", "down", "still"] | None = None
    zone: Text | None = None
    area: tuple[Share, Share, Share, Share] | None = None
    """A box on the camera's picture, in shares of its width and height."""
    since_s: float | None = None
    until_s: float | None = None

    def logged(self) -> dict[str, Any]:
        given = self.model_dump(mode="json", exclude_defaults=True)
        return given | ({"picture": True} if self.picture else {})

    def query(self, source: Source) -> Query:
        cameras, colour = source.cameras(), self.colour and self.colour.lower().replace("gray", "grey")
        if self.camera and self.camera not in cameras:
            raise InputError(f"there is no camera {self.camera}; choose one of {', '.join(cameras[:50])}")
        if colour and colour not in COLOURS:
            raise InputError(f"the colour must be one of {', '.join(COLOURS)}")
        label, areas = self.label and self.label.lower(), self._areas(source, [self.camera] if self.camera else cameras)
        conditions = Conditions(self.camera, label, colour, self.direction, self.since_s, self.until_s, areas)
        query = Query(conditions, self.text, _picture(self.picture) if self.picture else None, self.like)
        if (query.is_ranked or colour) and (cause := source.why_no_crops()):
            raise InputError(f"nobody can be found by their looks, since {cause}. A search with no words lists by time")
        return query

    def _areas(self, source: Source, cameras: list[str]) -> list[tuple[str, np.ndarray]] | None:
        if self.area:
            if not self.camera or self.zone:
                raise InputError("an area needs a camera, and no zone")
            x1, y1, x2, y2 = self.area
            return [(self.camera, np.array([(x1, y1), (x2, y1), (x2, y2), (x1, y2)]))]
        if not self.zone:
            return None
        areas = []
        for camera in cameras:
            facts = source.facts(camera, size := picture_size(source.database, camera))
            if drawn := facts.size or size:
                zones = [name for name in facts.rules.zones if name.casefold() == self.zone.casefold()]
                areas += [(camera, points / drawn) for name, points in facts.outlines if name in zones]
        if not areas:
            raise InputError(f"there is no zone {self.zone}")
        return areas


def checked_form(**given: Any) -> SearchForm:
    try:
        return SearchForm(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{first['loc'][0]}: {first['msg']}") from None


def _picture(text: str) -> np.ndarray:
    try:
        return decoded(base64.b64decode(text))
    except ValueError:
        raise InputError("the picture is not in Base64") from None
