"""Whole-process time and accuracy of `track` on PETS 2009, in turn with the Ultralytics pipeline."""

import os
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

import common
import polars as pl

import oddsight


def peer(options, scratch, height, width):
    """A function that runs one setting of the peer."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    model = Path(shutil.copy(options.weights, folder / "yolo11n-pose.pt"))
    script = [options.peer_python, Path(__file__).with_name("peer_ultralytics.py")]
    env = os.environ | {"YOLO_CONFIG_DIR": str(folder)}
    common.measure(*script, "export", model, height, width, env=env)
    model = folder / "yolo11n-pose_openvino_model"
    return lambda video, output: common.measure(*script, "track", model, height, width, video, output, env=env)


def ours(scratch, flags, video, output):
    return common.oddsight_command(scratch, "track", video, "-o", output, *flags)


def our_scan(scratch, video, output):
    cost = common.oddsight_command(scratch, "scan", video, "-o", Path(scratch, "result"))
    oddsight.track(Path(scratch, "result/tracks.parquet"), output)
    return cost


def with_gaps_filled(path):
    """Our tracks have their gaps filled, so the peer's get the same help."""
    rows = pl.read_csv(path, has_header=False)
    rows = rows.rename(dict(zip(rows.columns, ["frame", "track"], strict=False)))
    spans = rows.group_by("track").agg(frame=pl.int_range(pl.col("frame").min(), pl.col("frame").max() + 1))
    filled = spans.explode("frame").join(rows, on=["track", "frame"], how="left").sort("track", "frame")
    filled = filled.select("frame", "track", pl.exclude("frame", "track").interpolate())
    filled.write_csv(path, include_header=False)
    return path


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--peer-python", required=True, help="a Python with ultralytics, openvino and lap")
    arguments.add_argument("--weights", type=Path, required=True, help="yolo11n-pose.pt")
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    video = options.data / "pets2009/s2l1.mp4"
    with tempfile.TemporaryDirectory() as scratch:
        labels = common.every_row(options.data / "pets2009/s2l1.gt.txt", scratch)
        runners = {
            "Ultralytics, OpenVINO, 960x1280 (tuned)": peer(options, scratch, 960, 1280),
            "Oddsight, `--no-pose`": partial(ours, scratch, ["--no-pose"]),
            "Oddsight, with pose": partial(ours, scratch, []),
            "Oddsight, default `scan`": partial(our_scan, scratch),
        }
        runners["Ultralytics, OpenVINO, 480x640"] = peer(options, scratch, 480, 640)
        outputs = {name: Path(scratch, f"{index}.txt") for index, name in enumerate(runners)}
        our_scan(scratch, video, Path(scratch, "warm-up.txt"))
        rounds = [{name: run(video, outputs[name]) for name, run in runners.items()} for _ in range(options.rounds)]
        times_s = {name: statistics.median(costs[name].wall_s for costs in rounds) for name in runners}
        common.row("Pipeline", "Seconds", "Speed against the tuned peer", "MOTA", "IDF1")
        for name, wall_s in times_s.items():
            metrics = oddsight.evaluate(
                outputs[name] if "Oddsight" in name else with_gaps_filled(outputs[name]), labels
            )
            ratio = next(iter(times_s.values())) / wall_s
            common.row(name, f"{wall_s:.1f}", f"{ratio:.1f}x", metrics["mota"], metrics["idf1"])


if __name__ == "__main__":
    main()
