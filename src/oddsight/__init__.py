"""Oddsight learns what is normal for a fixed camera and explains what was not."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oddsight.api import (
        InputError,
        Method,
        Scan,
        calibrate,
        compare,
        evaluate,
        flows,
        forecast,
        learn,
        models,
        recognize,
        scan,
        teach,
        track,
        user,
        watch,
        watching,
    )


__all__ = [
    "InputError",
    "Method",
    "Scan",
    "calibrate",
    "compare",
    "evaluate",
    "flows",
    "forecast",
    "learn",
    "models",
    "recognize",
    "scan",
    "teach",
    "track",
    "user",
    "watch",
    "watching",
]


def __getattr__(name: str) -> Any:
    # Late, so that `oddsight --help` loads no numerical library.
    if name in __all__:
        from oddsight import api

        return getattr(api, name)
    raise AttributeError(f"module 'oddsight' has no attribute {name!r}")
