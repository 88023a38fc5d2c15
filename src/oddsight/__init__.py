"""Oddsight learns what is normal for a fixed camera and explains what was not.

Each command is a function here, with the same options. Bad input raises `InputError`. Most functions also take
some of the options below, as keyword arguments. An option that would have no effect is refused.

Reading options:
    site: A site file (TOML), with cameras, calibration, zones and lines.
    camera: Take all the input to be from the camera of this name.
    cluster: The address of a Dask scheduler to run on, such as "tcp://host:8786".
    since: Use only the input from this date or time on.
    until: Use only the input before this date or time.

Network options:
    detector: A transformers detector on the hub or in a folder, or a YOLO ONNX file.
    pose: A pose model, True for the default one if it is installed, or False for none.
    device: Where networks run and train: "cpu", "cuda" or "auto".

Table options:
    columns: A track file's own column names, such as {"track": "id", "time": "stamp"}.
    fps: The frame rate of a track file or video that has no times.
    time_format: How file names or a time column spell dates, such as "%d%m%Y_%H%M%S".
    timezone: The zone of such times, such as "Europe/Rome". By default the site's, or this computer's.

Example:
    >>> import oddsight
    >>> for event in oddsight.scan("export/", "result", site="site.toml").events:
    ...     print(event.camera, event.kind, event.reason)
"""

# Lazy, so that `oddsight --help` loads no numerical library.
lazy from oddsight.api import (
    InputError,
    Method,
    Scan,
    calibrate,
    compare,
    convert,
    evaluate,
    export,
    flows,
    forecast,
    learn,
    models,
    recognize,
    review,
    reviewing,
    scan,
    search,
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
    "convert",
    "evaluate",
    "export",
    "flows",
    "forecast",
    "learn",
    "models",
    "recognize",
    "review",
    "reviewing",
    "scan",
    "search",
    "teach",
    "track",
    "user",
    "watch",
    "watching",
]
