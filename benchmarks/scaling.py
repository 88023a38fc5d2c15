"""Every command on an input and on ten times as much, through the command line and the Python API; and two workers."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import common
import polars as pl

import oddsight

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import Dask


def video(source, target, *options, times=1):
    command = ["ffmpeg", "-v", "error", "-y", "-stream_loop", str(times - 1), "-i", source, *options, target]
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return target


def repeated(tracks, target, times):
    pl.concat(tracks.with_columns(clip=pl.lit(str(index))) for index in range(times)).write_parquet(target)
    return target


def copies(files, folder, times):
    for index in range(times):
        for file in files:
            (target := folder / file.parent.name / f"{index}-{file.name}").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target)
    return folder


def start(options, scratch):
    clip = video(options.data / "indoor/one-by-one.mp4", scratch / "short.mp4", "-ss", "5", "-t", "2")
    common.oddsight_command(scratch, "scan", clip, "-o", scratch / "out")
    for name, arguments in (("--help", ["--help"]), ("scan, two seconds", ["scan", clip, "-o", scratch / "out"])):
        common.row(name, f"{sorted(common.oddsight_command(scratch, *arguments).wall_s for _ in range(5))[2]:.2f} s")


def pets(options, scratch):
    """Run it with ONEDNN_MAX_CPU_ISA=AVX2 for a processor that has neither AMX nor bfloat16."""
    source, tracks = options.data / "pets2009/s2l1.mp4", scratch / "tracks.txt"
    common.oddsight_command(scratch, "scan", video(source, scratch / "warm.mp4", "-t", "2"), "-o", scratch / "out")
    tracking = common.oddsight_command(scratch, "track", source, "--no-pose", "-o", tracks)
    metrics = oddsight.evaluate(tracks, common.every_row(source.with_suffix(".gt.txt"), scratch))
    scanning = common.oddsight_command(scratch, "scan", source, "-o", scratch / "out")
    common.row("PETS: track --no-pose, MOTA, IDF1, scan", tracking, metrics["mota"], metrics["idf1"], scanning)


def commands(options, scratch):
    data, out = options.data, scratch / "out"
    as_hd = "-ss", "4", "-t", "6", "-vf", "scale=1920:1080,fps=25", "-c:v", "libx265", "-preset", "ultrafast"
    hd = video(data / "indoor/one-by-one.mp4", scratch / "hd.mp4", *as_hd)
    tiled = "-t", "2", "-filter_complex", "[0]split=4[a][b][c][d];[a][b][c][d]xstack=inputs=4:grid=2x2"
    crowd = video(data / "umn-lawn/normal/normal1.mp4", scratch / "crowd.mp4", *tiled)
    tracks = pl.read_parquet(data / "grand-central/tracks.parquet")
    tracks = tracks.filter(pl.col("t") < pl.col("t").max() / 4)
    few = tracks.filter(pl.col("t") < 30)
    clips = [file for name in ("fight", "normal") for file in sorted((data / "fights/train" / name).iterdir())[:2]]
    few.write_parquet(scratch / "few.parquet")
    dcmu = oddsight.learn(scratch / "few.parquet", scratch / "dcmu", method="dcmu", settings={"effort": 0.05})
    common.row("Command", "Input", "Command line", "Ten times the input", "Ratio", "Python, once warm")
    for verb, name, make, output, more in (
        (
            "scan",
            "6 s of 1080p H.265 at 25 fps",
            lambda n: video(hd, scratch / f"hd{n}.mp4", "-c", "copy", times=n),
            out,
            {},
        ),
        (
            "track",
            "2 s of a crowd of 60",
            lambda n: video(crowd, scratch / f"c{n}.mp4", "-c", "copy", times=n),
            scratch / "t.parquet",
            {},
        ),
        *(
            (verb, f"{len(tracks):,} rows", lambda n: repeated(tracks, scratch / "gc.parquet", n), scratch / verb, {})
            for verb in ("scan", "learn", "flows")
        ),
        (
            "forecast",
            f"{len(few):,} rows",
            lambda n: repeated(few, scratch / "few.parquet", n),
            scratch / "f.parquet",
            {"model": dcmu},
        ),
        ("teach", "4 clips", lambda n: copies(clips, scratch / f"clips{n}", n), scratch / "taught", {}),
        ("recognize", "4 clips", lambda n: copies(clips, scratch / f"clips{n}", n), scratch / "r.csv", {}),
    ):
        flags = [part for key, value in more.items() for part in (f"--{key}", value)]
        small, large = (common.oddsight_command(scratch, verb, make(n), "-o", output, *flags) for n in (1, 10))
        source = make(1)
        started_s = time.perf_counter()
        getattr(oddsight, verb)(source, output, **more)
        common.row(
            verb, name, small, large, f"{large.wall_s / small.wall_s:.1f}x", f"{time.perf_counter() - started_s:.1f} s"
        )


def workers(options, scratch):
    """Seven minutes of the room, which goes in two parts."""
    long, times_s = video(options.data / "indoor/one-by-one.mp4", scratch / "long.mp4", "-c", "copy", times=3), []
    short = video(long, scratch / "short.mp4", "-ss", "5", "-t", "1")
    for count in (1, 2):
        with Dask(count, pinned=True) as dask:
            warming = [shutil.copy(short, scratch / f"{count}-{index}.mp4") for index in range(4)]
            oddsight.track(warming, cluster=dask.address)
            times_s.append(
                common.oddsight_command(
                    scratch, "track", long, "-o", scratch / "t.parquet", "--cluster", dask.address
                ).wall_s
            )
    common.row("One single-core worker, and two", *times_s, f"{times_s[0] / times_s[1]:.2f}x")


def main():
    common.run_parts(common.parser(__doc__), start, commands, workers, pets)


if __name__ == "__main__":
    main()
