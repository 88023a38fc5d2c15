"""Keeps what a live camera's analysers have learned of its view over a reconnection, and over a restart."""

import logging
from pathlib import Path

import safetensors.numpy

from oddsight.analysers.base import Memory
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

    def save(self) -> None:
        if self.arrays:
            with staged_file(self._path) as staging:
                staging.write_bytes(safetensors.numpy.save(self.arrays))
