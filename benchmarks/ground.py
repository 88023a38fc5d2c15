"""Positions in metres and zone entries on PETS 2009, also with the legs hidden and with no calibration."""

import tempfile
from pathlib import Path

import common
import numpy as np
import polars as pl
import shapely

import oddsight
from oddsight.core.tracks import feet
from oddsight.evaluation.tracking import ground_errors_m
from oddsight.formats.site_file import read_site
from oddsight.formats.video import Video
from oddsight.formats.video_out import write_video

_BARS_PX = ((215, 260), (270, 350))


def with_bar(source, top, bottom, path):
    def pictures():
        with Video(source) as video:
            for frame in video.frames():
                picture = frame.bgr().copy()
                picture[top:bottom] = 90
                yield frame.t, picture

    write_video(path, pictures(), rate=7, crf=18)
    return path


def walking_speed(tracks):
    """The median over steps of one second."""
    step = np.hypot(*tracks.sort("frame").select(pl.col("x", "y").diff(7).over("track")).to_numpy().T)
    return float(np.median(step[step > 0.3]))


def main():
    folder = common.parser(__doc__).parse_args().data / "pets2009"
    video, labels, site = folder / "s2l1.mp4", folder / "s2l1.gt.txt", folder / "site.toml"
    truth, ground = oddsight.track(labels, fps=7), read_site(site).ground("s2l1", (768, 576))
    with tempfile.TemporaryDirectory() as scratch:
        for pose in (True, False):
            oddsight.track(video, Path(scratch, "tracks.parquet"), site=site, pose=pose)
            metrics = oddsight.evaluate(Path(scratch, "tracks.parquet"), labels)
            common.row(f"pose={pose}", *(f"{name} {value:.3f}" for name, value in metrics.items() if "ground" in name))
            common.held(f"ground, pose={pose}, MAE", metrics["ground_mae_m"], is_error=True)
        for top, bottom in _BARS_PX:
            tracks = oddsight.track(with_bar(video, top, bottom, Path(scratch, "s2l1.mp4")), site=site).filter(
                label="person"
            )
            height = pl.col("y2") - pl.col("y1")
            hidden = truth.filter(
                pl.col("y2").is_between(top + 0.2 * height, bottom), pl.col("y1") < top - 0.4 * height
            )
            by_box = tracks.with_columns(pl.DataFrame(ground.floor(feet(tracks)), ["x", "y"], orient="row"))
            errors = [ground_errors_m(hidden, rows) for rows in (tracks, by_box)]
            common.row(
                f"Bar at {top}-{bottom}: ours, box",
                *(float(e.mean()) for e in errors),
                f"{len(errors[0])}/{len(hidden)}",
            )
    estimated = walking_speed(oddsight.track(video).filter(label="person"))
    common.row("Walking speed: estimated, true", estimated, walking_speed(truth), estimated / walking_speed(truth))

    lawn = shapely.Polygon(read_site(site).site.cameras["s2l1"].zones["lawn"].polygon)
    inside = truth.with_columns(inside=shapely.intersects_xy(lawn, *feet(truth).T)).with_columns(
        stay=pl.col("inside").rle_id().over("track")
    )
    entries = inside.filter("inside").group_by("track", "stay").agg(start=pl.col("t").min(), end=pl.col("t").max())
    common.row(
        "True entries", *(f"{start:.1f}-{end:.1f}" for start, end in sorted(entries.select("start", "end").rows()))
    )
    events = oddsight.scan(video, site=site).events
    common.row("Events", *(f"{event.kind} {event.start:.1f}-{event.end:.1f} {event.tracks}" for event in events))


if __name__ == "__main__":
    common.run(main)
