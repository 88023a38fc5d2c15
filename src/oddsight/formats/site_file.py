"""Reads the site file, and the files that it names."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from pydantic import ValidationError

from oddsight.core.errors import InputError, SettingError
from oddsight.core.frame import Size
from oddsight.core.site import Camera, Search, Site
from oddsight.formats.pictures import read_picture
from oddsight.formats.text import read_text
from oddsight.geometry import camera_fit
from oddsight.geometry.ground import Ground

_BEYOND_FRAME = 0.05


@dataclass(frozen=True)
class SiteFile:
    path: Path
    site: Site

    def search_settings(self) -> Search:
        """With a whole path to its network."""
        search = self.site.search
        return search.model_copy(
            update={"reid_model": search.reid_model and (self.path.parent / search.reid_model).resolve()}
        )

    def error(self, camera: str, key: str, cause: object) -> SettingError:
        return SettingError(f"{self.path}: cameras.{camera}.{key}: {cause}")

    def ground(self, name: str, size: Size | None) -> Ground | None:
        """A camera's calibration, if it has one. `size` is that of its footage."""
        camera = self.site.cameras[name]
        given = camera.ground
        try:
            if given.tsai:
                values = _read_tsai(self.path.parent / given.tsai)
                self._require_size(name, "ground.tsai", (int(values["width"]), int(values["height"])), size)
                return camera_fit.from_tsai(values)
            if given.matrix:
                parts = given.matrix, given.distortion, given.rotation, given.translation
                return camera_fit.from_parameters(*map(np.array, parts))
            if given.image is not None:
                size = size or camera.size or _least_size(camera)
                return camera_fit.from_points(np.array(given.image), np.array(given.world), size)
        except (ValueError, ZeroDivisionError) as error:
            raise self.error(name, "ground", error) from error
        return None

    def check_size(self, name: str, size: Size) -> str | None:
        """Refuse a camera that was drawn for another resolution. Return a caution if it only may have been."""
        camera = self.site.cameras[name]
        if camera.size:
            self._require_size(name, "size", camera.size, size)
            return None
        for key, points in camera.pixel_points().items():
            for x, y in points:
                if x > (1 + _BEYOND_FRAME) * size[0] or y > (1 + _BEYOND_FRAME) * size[1]:
                    cause = f"({x:g}, {y:g}) is outside the {size[0]}x{size[1]} picture; is it for another resolution?"
                    raise self.error(name, key, cause)
        if matrix := camera.ground.matrix:
            stated = round(2 * matrix[0][2]), round(2 * matrix[1][2])
            if not 0.75 < stated[0] / size[0] < 1.3:
                self._require_size(name, "ground.matrix", stated, size)
        if camera.pixel_points() and (np.divide(_least_size(camera), size) <= 0.67).all():
            cause = f"its points fit a lower resolution too; if they were drawn at this one, add size = {list(size)}"
            return str(self.error(name, "size", cause))
        return None

    def _require_size(self, name: str, key: str, stated: Size, size: Size | None) -> None:
        if size and stated != size:
            cause = f"it is for a resolution of {stated[0]}x{stated[1]}, but the footage is {size[0]}x{size[1]}"
            raise self.error(name, key, cause)

    def picture(self, name: str, key: str, file: Path) -> np.ndarray:
        picture = read_picture(self.path.parent / file)
        if picture is None:
            raise self.error(name, key, f"{file} is missing, or is not a picture")
        return picture


def _least_size(camera: Camera) -> Size:
    width, height = np.concatenate([[(1, 1)], *filter(None, camera.pixel_points().values())]).max(axis=0)
    return int(width), int(height)


def _read_tsai(path: Path) -> dict[str, float]:
    names = "width height dpx dpy focal kappa1 cx cy sx tx ty tz rx ry rz"
    try:
        stated = {name: value for element in ElementTree.parse(path).iter() for name, value in element.items()}
        return {name: float(stated[name]) for name in names.split()}
    except (OSError, ElementTree.ParseError, KeyError) as error:
        raise ValueError(f"{path} is not a Tsai calibration in XML ({error!r})") from error


def read_site(path: Path) -> SiteFile:
    return parse_site(site_text(path), path)


def site_text(path: Path) -> str:
    try:
        # Text from a web page has no-break spaces, and macOS may store an accent as a character of its own.
        return unicodedata.normalize("NFC", read_text(path)).replace("\u00a0", " ")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (UnicodeError, EOFError) as error:
        raise InputError(f"{path}: not text in a known encoding; save it as UTF-8") from error


def _syntax_hint(text: str, error: Exception) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if "\\" in line:
        return ". Write a Windows path with / or in 'single quotes'"
    return ". Use straight quotation marks" if re.search("[\u2018-\u201e]", line) else ""


def parse_site(text: str, path: Path) -> SiteFile:
    try:
        site = SiteFile(path, Site.model_validate(tomllib.loads(text)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not TOML: {error}{_syntax_hint(text, error)}") from error
    except ValidationError as error:
        # A misspelt key also makes the right one go missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        key = ".".join(map(str, first["loc"]))
        # Pydantic's own error is not chained, since it repeats passwords.
        raise InputError(f"{path}: {key}: {cause}" if key else f"{path}: {cause}") from None
    for name, camera in site.site.cameras.items():  # A mistake shows now, not after hours of tracking.
        site.ground(name, camera.size)
        if camera.ground.plan:
            site.picture(name, "ground.plan.picture", camera.ground.plan.picture)
        if camera.walkable:
            site.picture(name, "walkable.picture", camera.walkable.picture)
            if camera.walkable.to_metres and np.linalg.matrix_rank(camera.walkable.to_metres) < 3:
                raise site.error(name, "walkable.to_metres", "it has no inverse, so it is not a homography")
    return site
