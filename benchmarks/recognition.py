"""The built-in recognisers: accuracy on clips and pictures, events in a scan, and their cost."""

import statistics

import common
import cv2
import polars as pl

import oddsight
from oddsight.core.findings import RECOGNISED
from oddsight.formats.video import Video

CALM = ("pets2009/s2l1.mp4", "indoor", "ucsd-ped2/clips", "tud-campus/campus.mp4", "umn-lawn/normal")


def recognised(folder):
    return [event for event in oddsight.scan(folder).events if event.kind in RECOGNISED]


def measured(folder, scratch):
    oddsight.recognize(folder, scratch / f"{folder.name}.csv")
    return oddsight.evaluate(scratch / f"{folder.name}.csv", folder)


def among(files, folder, scratch):
    """A part of what `measured` found."""
    rows = pl.read_csv(scratch / f"{folder.name}.csv").filter(pl.col("file").is_in(list(map(str, files))))
    rows.write_csv(scratch / "part.csv")
    return oddsight.evaluate(scratch / "part.csv", folder)


def shrunk_pictures(folder, scratch, height_px):
    for path in folder.glob("*/*.jpg"):
        picture, target = cv2.imread(path), scratch / "small" / path.relative_to(folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        scale = height_px / len(picture)
        cv2.imwrite(target, cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    return scratch / "small"


def clips(options, scratch):
    data = options.data
    for name in ("fights/test", "fire/images", "firearms"):
        metrics = measured(data / name, scratch)
        common.held(f"{name}, AUC", metrics["auc"])
        common.held(f"{name}, accuracy", metrics["accuracy"])
    classes = [sorted(folder.iterdir()) for folder in (data / "fire/images").iterdir()]
    unseen = [path for paths in classes for path in paths[len(paths) // 3 :]]
    common.held("fire/images, the unseen two thirds, AUC", among(unseen, data / "fire/images", scratch)["auc"])
    unseen = sorted((data / "firearms").glob("*/*"))[1::2]
    common.held("firearms, the unseen half, AUC", among(unseen, data / "firearms", scratch)["auc"])
    common.held(
        "firearms, 150 px tall, AUC", measured(shrunk_pictures(data / "firearms", scratch, 150), scratch)["auc"]
    )


def events(options, scratch):
    data = options.data
    fire = recognised(data / "fire/house.mp4")
    common.row("house.mp4", *(f"{event.kind} from {event.start} s" for event in fire))
    for name, kind in (("falls", "fall"), ("fights/test", "fight")):
        found = recognised(data / name)
        named = {event.clip for event in found if event.kind == kind}
        true = {path.stem for path in (data / name / kind).iterdir()}
        common.held(f"{name}, share found by scan", len(named & true) / len(true))
        common.row(
            name, "false", len(named - true), "other kinds", [event.kind for event in found if event.kind != kind]
        )
    onsets = dict(pl.read_csv(data / "falls/onsets.csv").rows())
    errors_s = [abs(event.start - onsets[event.clip]) for event in recognised(data / "falls/fall")]
    common.row("falls, median error of the start, s", statistics.median(errors_s))
    false, hours = [], 0
    for name in CALM:
        false += [f"{event.clip}: {event.kind}" for event in recognised(data / name)]
        for path in [data / name] if name.endswith(".mp4") else (data / name).iterdir():
            with Video(path) as video:
                hours += video.stated_duration_s / 3600
    common.row(
        "false incidents", len(false), f"in {hours:.3f} camera-hours", f"{len(false) / hours:.1f} an hour", *false
    )


def cost(options, scratch):
    scan = "scan", options.data / CALM[0], "-o", scratch / "result"
    rounds = [
        [common.oddsight_command(scratch, *scan, *flags) for flags in ([], ["--no-recognition"])] for _ in range(3)
    ]
    with_s, without_s = (statistics.median(one.wall_s for one in costs) for costs in zip(*rounds, strict=True))
    common.row("scan of PETS, s", with_s, "without recognition", without_s, f"{with_s / without_s:.2f}x", rounds[0][0])


def main():
    common.run_parts(common.parser(__doc__), clips, events, cost)


if __name__ == "__main__":
    common.run(main)
