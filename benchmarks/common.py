"""What the benchmarks share: where the data is, and how a whole command is measured."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddsight.formats.cache import cache_folder

_FIGURES = Path(__file__).with_name("figures.json")
_TOLERANCE = 0.015
"""Processors with and without bfloat16 differ by about this much."""
_fallen = []
_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.peak_mb:,.0f} MB"


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=Path, required=True, help="the folder of data sets; see docs/benchmarks.md")
    return arguments


def measure(*command, env=None):
    """A child counts its parent's memory as its own until it starts, so a small process goes between."""
    started_s = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", _PEAK, *map(str, command)], stdout=subprocess.PIPE, env=env, check=True)
    return Cost(time.perf_counter() - started_s, int(run.stdout) / 1024)


def oddsight_command(scratch, *arguments, keep=()):
    """Run with converted networks, but with no other part of the cache than those to `keep`."""
    cache = Path(scratch) / "cache"
    shutil.rmtree(cache, ignore_errors=True)
    cache.mkdir()
    for kind in ("networks", "compiled", *keep):
        (cache / kind).symlink_to(cache_folder(kind))
    return measure(sys.executable, "-m", "oddsight", *arguments, env=os.environ | {"ODDSIGHT_CACHE": str(cache)})


def resident_mb(process, parts=("VmRSS",)):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
    return sum(int(status[part].split()[0]) for part in parts) * 1024 / 1e6


def every_row(labels, scratch):
    """A copy of MOT labels in which the rows flagged as optional count too."""
    copy = Path(scratch) / labels.name
    pl.read_csv(labels, has_header=False).with_columns(pl.nth(6) * 0 + 1).write_csv(copy, include_header=False)
    return copy


def row(*cells):
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def spread(values):
    """The mean, and half the range."""
    return f"{sum(values) / len(values):.3f} ± {(max(values) - min(values)) / 2:.3f}"


def held(name, figure, is_error=False, tolerance=_TOLERANCE):
    """Print a figure, and compare it with the one in figures.json. `run` fails if it is worse by over `tolerance`."""
    committed = json.loads(_FIGURES.read_text()).get(name)
    if committed is None or not (committed - figure) * (-1 if is_error else 1) <= tolerance:
        _fallen.append(f"{name}: {figure:.3f}, where {_FIGURES.name} has {committed}")
    row(name, figure)


def run(main):
    main()
    if _fallen:
        sys.exit("\n".join(_fallen))


def run_parts(arguments, *functions):
    """Each takes the options and a scratch folder. `--only` chooses among them."""
    parts = {part.__name__: part for part in functions}
    arguments.add_argument("--only", nargs="*", choices=parts, default=parts)
    options = arguments.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](options, Path(folder))
