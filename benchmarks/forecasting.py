"""ETH/UCY, leaving one scene out: the default `dcmu`, or its ablations with less training."""

import json
import statistics
import tempfile
import time
from itertools import product
from pathlib import Path

import common
import numpy as np
import polars as pl

import oddsight
from oddsight.core.tracks import Clip, Recording
from oddsight.pipeline.models import load_model

SCENES = ("eth", "hotel", "univ", "zara1", "zara2")
_METRICS = (
    "min_ade",
    "min_fde",
    "ade",
    "fde",
    "constant_velocity_ade",
    "nll",
    "coverage_50",
    "coverage_90",
    "coverage_95",
    "calibration_error",
)
_ABLATIONS = {
    "whole": "context=true",
    "whole, with the scenes' masks": "context=true",
    "no context graph": "context=false",
    "deterministic head": "modes=1",
    "modules trained apart": "joint=false",
    "no calibration penalty": "calibration=0",
}


def site_with_masks(maps, path):
    entries = [
        f"[cameras.{mask.name.split('.')[0]}.walkable]\npicture = {json.dumps(str(mask.resolve()))}\n"
        f"to_metres = {np.loadtxt(str(mask).replace('walkable.png', 'homography.txt')).tolist()}\n"
        for mask in maps.glob("*.walkable.png")
    ]
    path.write_text("".join(entries))
    return path


def one_scene(split, scratch, settings, site, seed):
    model, forecasts = scratch / "model", scratch / "forecasts.parquet"
    learning = ["learn", split / "train.parquet", "--validation", split / "val.parquet", "--method", "dcmu"]
    choices = ["--set", settings, "--seed", seed, *(["--site", site] if site else [])]
    cost = common.oddsight_command(scratch, *learning, *choices, "-o", model)
    oddsight.forecast(split / "test.parquet", forecasts, model=model, site=site, returning=False)
    metrics = oddsight.evaluate(forecasts, split / "test.parquet")
    return [metrics[name] for name in _METRICS], metrics["windows"], cost


def crowd_ms(model, people):
    """The median time of one frame's forecast, with its history already known."""
    random = np.random.default_rng(0)
    places, steps = random.uniform(0, 2 * people**0.5, (people, 2)), random.normal(0, 0.35, (people, 2))
    frames = [
        pl.DataFrame(places + frame * steps, ["x", "y"], orient="row").with_columns(
            track=np.arange(people), t=0.4 * frame
        )
        for frame in range(40)
    ]
    stream, times_s = model.stream(Recording((Clip("new", "a", np.zeros(1)),), (0.0,), frames[0])), []
    for rows in frames:
        started_s = time.perf_counter()
        stream.forecast(rows)
        times_s.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(times_s[10:])


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--ablations", action="store_true")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = arguments.parse_args()
    common.row("", *_METRICS)
    with tempfile.TemporaryDirectory() as folder:
        scratch, data = Path(folder), options.data / "eth-ucy"
        runs = (
            {name: f"effort=0.25,{change}" for name, change in _ABLATIONS.items()}
            if options.ablations
            else {"default": "effort=1"}
        )
        for name, settings in runs.items():
            site = site_with_masks(data / "maps", scratch / "site.toml") if "masks" in name else None
            results = []
            for seed, scene in product(options.seeds, SCENES):
                values, windows, cost = one_scene(data / scene, scratch, settings, site, seed)
                common.row(f"{name}: {scene}, seed {seed}", *values, windows, cost)
                results.append(values)
            common.row(f"{name}: mean", *np.mean(results, axis=0).tolist())
            if not options.ablations:
                for metric, error_m in zip(_METRICS[:3], np.mean(results, axis=0).tolist(), strict=False):
                    common.held(f"eth-ucy, {metric}", error_m, is_error=True)
        model = load_model(scratch / "model", {}).model
        common.row("ms for 50, 100 and 1,000 people", *(crowd_ms(model, people) for people in (50, 100, 1000)))


if __name__ == "__main__":
    common.run(main)
