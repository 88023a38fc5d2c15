"""The site file: which footage belongs to which camera."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Camera(_Strict):
    source: str | None = None


class Site(_Strict):
    timezone: str | None = None
    cameras: dict[str, Camera] = {}

    def camera_of(self, path: Path) -> str | None:
        """The camera whose `source`, a path or a glob, matches the end of the path or of one of its folders."""
        places = [path.resolve(), *path.resolve().parents]
        for name, camera in self.cameras.items():
            if camera.source and any(place.match(camera.source) for place in places):
                return name
        return None
