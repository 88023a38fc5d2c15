"""Line charts, laid out for the `chart` macro of templates/parts.html."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

COLOURS = (
    *("#8a97a8", "#ffaa3c", "#4aa3ff", "#3ecf8e", "#ff6b81", "#b48cff", "#f2d643", "#35d0d6", "#ff8ad8"),
    *("#a3d94a", "#d9825b", "#7f8cff", "#2a9d8f", "#d1495b", "#c9a9a6", "#0077b6", "#b5a642"),
)
"""The first is for what belongs to no group."""
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 590, 22, 216
_CLOCK_STEPS_S = np.array([1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400])


def colour(group: int) -> str:
    return COLOURS[group and (group - 1) % (len(COLOURS) - 1) + 1]


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    """NaN breaks the line."""
    group: int = 2
    name: str = ""


def chart(series: list[Series], x_title: str, y_title: str, x_labels: str = "numbers") -> dict[str, Any]:
    """`x_labels` is "numbers", "none", or "clock" for seconds since 1970 on the site's own clock."""
    xs, ys = (np.concatenate([np.asarray(getattr(one, axis), float) for one in series]) for axis in "xy")
    x_range, y_range = (
        (np.nanmin(xs), max(np.nanmax(xs), np.nanmin(xs) + 1e-3)),
        (min(np.nanmin(ys), 0), max(1.05 * np.nanmax(ys), 1e-3)),
    )

    def place(values: ArrayLike, axis: str) -> np.ndarray:
        return np.interp(values, *((x_range, (_LEFT, _RIGHT)) if axis == "x" else (y_range, (_BOTTOM, _TOP)))).round(1)  # type: ignore[arg-type]

    lines = []
    for one in series:
        x, y = place(one.x, "x"), place(one.y, "y")
        moves = np.where(np.r_[True, np.isnan(y[:-1])], "M", "L")
        steps = (
            f"{move}{a:g} {b:g}{'h0' * (move == 'M')}"
            for move, a, b in zip(moves.tolist(), x, y, strict=True)
            if not np.isnan(b)
        )
        lines.append({"path": "".join(steps), "colour": colour(one.group), "name": one.name})
    x_ticks = _clock_ticks(*x_range) if x_labels == "clock" else _ticks(*x_range) if x_labels == "numbers" else []
    return {
        "lines": lines, "x_title": x_title, "y_title": y_title,
        "x_ticks": [(place(value, "x"), text) for value, text in x_ticks],
        "y_ticks": [(place(value, "y"), text) for value, text in _ticks(*y_range)],
    }  # fmt: skip


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    steps = 10 ** np.floor(np.log10((high - low) / 6)) * np.array([1, 2, 5, 10])
    return _every(steps[steps >= (high - low) / 6][0], low, high, lambda value: f"{value + 0:,.7g}")


def _clock_ticks(low: float, high: float) -> list[tuple[float, str]]:
    wanted = (high - low) / 6
    step = next(iter(_CLOCK_STEPS_S[wanted <= _CLOCK_STEPS_S]), np.ceil(wanted / 86_400) * 86_400)
    clock = "%H:%M:%S" if step < 60 else "%H:%M"
    return _every(
        step, low, high, lambda value: datetime.fromtimestamp(value, UTC).strftime(clock if value % 86_400 else "%d %b")
    )


def _every(step: float, low: float, high: float, text: Callable[[float], str]) -> list[tuple[float, str]]:
    return [(value, text(value)) for value in (np.arange(np.ceil(low / step), high // step + 1) * step).tolist()]
