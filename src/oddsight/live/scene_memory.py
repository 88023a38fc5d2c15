"""Keeps what a live camera's analysers have learned of its view over a reconnection, and over a restart."""

import logging
from pathlib import Path

import safetensors.numpy

from oddsight.analysers.base import PICTURES, Memory
from oddsight.formats.atomic import staged_file

log = logging.getLogger(__name__)


class SceneMemory:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.arrays: Memory = {}
        try:
            self.arrays = safetensors.numpy.load(path.read_bytes())
        except FileNotFoundError:
            pass
        except (OSError, safetensors.SafetensorError) as error:
            log.warning("%s: %s. The camera learns its scene again.", path, error)
        self._holds_pictures = any(name.endswith(PICTURES) for name in self.arrays)

    def save(self, with_pictures: bool) -> None:
        if self.arrays:
            kept = {name: array for name, array in self.arrays.items() if with_pictures or not name.endswith(PICTURES)}
            with staged_file(self._path) as staging:
                staging.write_bytes(safetensors.numpy.save(kept))
            self._holds_pictures = any(name.endswith(PICTURES) for name in kept)

    def erase_pictures(self) -> None:
        """From the file, when a privacy mode has been switched on."""
        if self._holds_pictures:
            self.save(with_pictures=False)
