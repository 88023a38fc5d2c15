"""The command line."""

import gc
import io
import os
import sys

from oddsight.cli.commands import app


def main() -> None:
    # OpenCV works on small pictures here, and its threads would only take cores from the networks.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="oddsight")
    finally:
        # Python would otherwise search all that it has loaded for garbage before it exits. But Triton, which
        # PyTorch loads, prints a page of warnings unless that is done.
        if "triton" not in sys.modules:
            gc.freeze()
