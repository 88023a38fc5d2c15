"""Defaults that the command line and the Python API share. This module imports no numerical library."""

from typing import Literal

ALERTS_PER_DAY = 5.0
FALSE_ALERTS_PER_HOUR = 1.0
Privacy = Literal["none", "blur", "skeleton"]
Device = Literal["cpu", "cuda", "auto"]
Explanation = Literal["activation", "saliency", "contours", "filters"]
Per = Literal["video", "sequence"]
Role = Literal["viewer", "admin"]
PORT = 8420
LEFT_AFTER_S = 30.0
"""How long a new object may stay unattended."""
