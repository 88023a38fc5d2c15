"""Tracking and anomalies from video, at default settings."""

import common
import track_sets

import oddsight


def tracking_metrics(video, scratch, ignore_smaller=0):
    """Against the MOT labels beside the video."""
    oddsight.track(video, scratch / "tracks.txt", pose=False)
    labels = common.every_row(video.with_suffix(".gt.txt"), scratch)
    return oddsight.evaluate(scratch / "tracks.txt", labels, ignore_smaller=ignore_smaller)


def tracking(options, scratch):
    for name, smaller in (("pets2009/s2l1", 0), ("tud-campus/campus", 0.6)):
        metrics = tracking_metrics(options.data / f"{name}.mp4", scratch, smaller)
        for key in ("mota", "idf1"):
            common.held(f"{name}, {key.upper()}", metrics[key])


def ped2(options, scratch):
    folder = options.data / "ucsd-ped2"
    model = oddsight.learn(folder / "train", scratch / "model", camera="ped2")
    for title, choices in (("ucsd-ped2, learned", {"model": model, "camera": "ped2"}), ("ucsd-ped2", {})):
        for causal in (False, True):
            oddsight.scan(folder / "clips", causal=causal, **choices).frames.write_parquet(scratch / "frames.parquet")
            metrics = oddsight.evaluate(scratch / "frames.parquet", folder / "labels.parquet")
            common.held(f"{title}, frame AUC, causal={causal}", metrics["auc_roc"])
            common.row("Development half, other half", *track_sets.halves(folder, scratch))


def umn(options, scratch):
    folder = options.data / "umn-lawn"
    events = oddsight.scan(folder).events
    common.held("umn-lawn, share of escapes found", len({"escape1", "escape2"} & {event.clip for event in events}) / 2)
    common.row("umn-lawn, no model", *(f"{event.clip}: {event.kind}" for event in events))
    for learned, other in ((1, 2), (2, 1)):
        model = oddsight.learn(folder / f"normal/normal{learned}.mp4", scratch / "umn")
        events = oddsight.scan([folder / f"normal/normal{other}.mp4", folder / "escape"], model=model).events
        common.row(f"umn-lawn, learned on normal{learned}", *(f"{event.clip}: {event.kind}" for event in events))


if __name__ == "__main__":
    common.run(lambda: common.run_parts(common.parser(__doc__), tracking, ped2, umn))
