"""Still pictures, as BGR."""

from pathlib import Path

import cv2
import numpy as np

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
_MOST_BYTES = 200_000_000


def read_picture(path: Path) -> np.ndarray | None:
    if not (path.is_file() and 0 < path.stat().st_size <= _MOST_BYTES):
        return None
    try:
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:  # It has more pixels than OpenCV takes.
        return None


def encoded(bgr: np.ndarray, suffix: str = ".jpg") -> bytes:
    return cv2.imencode(suffix, bgr, [] if suffix.lower() == ".png" else [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def write_picture(path: Path, bgr: np.ndarray) -> None:
    path.write_bytes(encoded(bgr, path.suffix))
