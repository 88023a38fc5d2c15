"""Still pictures, as BGR."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from oddsight.core.errors import InputError

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
_MOST_BYTES = 200_000_000


def read_picture(path: Path) -> np.ndarray | None:
    if not (path.is_file() and 0 < path.stat().st_size <= _MOST_BYTES):
        return None
    with suppress(InputError):
        return decoded(path.read_bytes())
    return None


def decoded(data: bytes) -> np.ndarray:
    with suppress(cv2.error):  # It is empty, or has more pixels than OpenCV takes.
        if (bgr := cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)) is not None:
            return bgr
    raise InputError("that is no picture that can be read; give a JPEG or a PNG")


def encoded(bgr: np.ndarray, suffix: str = ".jpg") -> bytes:
    return cv2.imencode(suffix, bgr, [] if suffix.lower() == ".png" else [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def write_picture(path: Path, bgr: np.ndarray) -> None:
    path.write_bytes(encoded(bgr, path.suffix))
