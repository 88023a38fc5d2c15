"""Public data sets, from the form in which their authors publish them to the one that the benchmarks read."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.formats import pose_files
from oddsight.formats.frame_folders import FrameFolder
from oddsight.formats.text import read_text
from oddsight.formats.video_out import write_video
from oddsight.geometry.ground import homogeneous

_SHANGHAITECH_FPS, _AVENUE_FPS, _ETH_UCY_FPS, _GRAND_CENTRAL_FPS = 24, 25, 25, 25
_PED2_FPS = 30
"""The length of a walking step implies this, though 10 is often quoted."""
_NOT_HUMAN_RELATED_CLIPS = ("01_0130", "01_0135", "01_0136", "06_0144", "06_0145", "12_0152")
_NOT_HUMAN_RELATED_FRAMES = {
    "01_01": ((75, 120), (390, 436), (864, 910), (931, 1000)),
    "01_02": ((272, 319), (723, 763)),
    "01_03": ((293, 340),),
    "01_06": ((561, 624), (814, 1006)),
    "01_16": ((728, 739),),
}
"""The first and last frame of each stretch of Avenue that Morais et al. 2019 do not score."""
_BOX_COLUMNS = {"BB_tl_0": "x1", "BB_tl_1": "y1", "BB_br_0": "x2", "BB_br_1": "y2"}
_ETH_UCY_SCENES = ("eth", "hotel", "univ", "zara1", "zara2")
_GRAND_CENTRAL_HOMOGRAPHY = np.array(
    [
        [4.97412897e-02, -4.24730883e-02, 7.25543911e01],
        [1.45017874e-01, -3.35678711e-03, 7.97920970e00],
        [1.36068797e-03, -4.98339188e-05, 1.0],
    ]
)
"""OpenTraj's. It takes a pixel's row and then its column, and OpenTraj scales the result by 0.8."""
_TEST_FIGHTS = {
    "fight": "13-14 19-25 43 59-64 73-74 78-81 85-88 96-98 109 113-114 122-123 131-132 140-141 148",
    "normal": "7-8 14-15 18 28 45-49 55-56 99-101 106-107 118-136 147-149",
}
"""The authors give no split. These are the numbers of the test clips, which share no source video with the others."""


@dataclass(frozen=True)
class Download:
    """The folders in which a set was unpacked."""

    folders: Sequence[Path]

    def find(self, pattern: str) -> list[Path]:
        """At any depth. A folder that is given may itself be the first part of the pattern."""
        found = {
            path
            for folder in self.folders
            for path in folder.resolve().rglob(Path(pattern).name, case_sensitive=False, recurse_symlinks=True)
            if path.full_match(f"**/{pattern}", case_sensitive=False) and not path.name.startswith(".")
        }
        if not found:
            raise InputError(f"{', '.join(map(str, self.folders))}: nothing here is named like {pattern}")
        return sorted(found)


def _read[Content](path: Path, read: Callable[[Path], Content]) -> Content:
    try:
        return read(path)
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path}: not as its authors publish it ({str(error).splitlines()[0]:.100})") from error


def _numbers(path: Path, width: int) -> np.ndarray:
    """Rows of that many numbers, however they are spread over the lines."""
    return _read(path, lambda _: np.array(read_text(path).replace(",", " ").split(), float).reshape(-1, width))


def _tracks(camera: str, clip: str, fps: float, track: np.ndarray, frame: np.ndarray) -> pl.DataFrame:
    rows = pl.DataFrame({"track": track, "frame": frame}).cast(pl.Int32)
    return rows.select(camera=pl.lit(camera), clip=pl.lit(clip), track="track", frame="frame", t=pl.col("frame") / fps)


def _write(tables: Iterator[pl.DataFrame], path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    pl.concat(tables).sort("clip", "track", "frame").write_parquet(path)


def _masks(files: list[Path]) -> pl.DataFrame:
    return pl.concat(map(pose_files.read_masks, files)).unique().sort("clip", "frame")


def _skeletons(files: list[Path], fps: float) -> Iterator[pl.DataFrame]:
    """From files named camera/clip/person.csv."""
    for file in files:
        camera, clip = file.parts[-3], file.parts[-2].rpartition("_")[2]
        # Camera 00 holds the clips of all the others once more.
        if camera != "00" and f"{camera}_{clip}" not in _NOT_HUMAN_RELATED_CLIPS:
            values = _numbers(file, pose_files.SKELETON_COLUMNS)
            person = np.full(len(values), _read(file, lambda path: int(path.stem)))
            rows = _tracks(camera, f"{camera}_{clip}", fps, person, values[:, 0])
            yield rows.with_columns(pose_files.skeleton_poses(values[:, 1:]))


def _human_related(download: Download, name: str, fps: float, output: Path) -> pl.DataFrame:
    """Write the tracks, and return the labels of all frames."""
    for part, folder in (("train", "training"), ("test", "testing")):
        files = download.find(f"{name}/{folder}/trajectories/*/*/*.csv")
        _write(_skeletons(files, fps), output / f"{part}.parquet")
    return _masks(download.find(f"{name}/testing/frame_level_masks/*/*.npy"))


def hr_shanghaitech(download: Download, output: Path) -> None:
    labels = _human_related(download, "HR-ShanghaiTech", _SHANGHAITECH_FPS, output)
    labels.remove(pl.col("clip").is_in(_NOT_HUMAN_RELATED_CLIPS)).write_parquet(output / "labels.parquet")


def hr_avenue(download: Download, output: Path) -> None:
    labels = _human_related(download, "HR-Avenue", _AVENUE_FPS, output)
    for clip, stretches in _NOT_HUMAN_RELATED_FRAMES.items():
        for first, last in stretches:
            labels = labels.remove(pl.col("frame").is_between(first, last), clip=clip)
    labels.write_parquet(output / "labels.parquet")


def _boxes(path: Path) -> pl.DataFrame:
    table = pl.read_csv(path, separator=" ", infer_schema=False).cast(pl.Float64)
    track, frame = table["Person_ID"].to_numpy(), table["Frame_Number"].to_numpy()
    rows = _tracks(path.stem.partition("_")[0], path.stem, _SHANGHAITECH_FPS, track, frame)
    corners = table.select(list(_BOX_COLUMNS)).rename(_BOX_COLUMNS).cast(pl.Float32)
    return rows.hstack(corners).hstack(table.select(pl.col("^abnormal_ped$").cast(pl.Int8).cast(pl.Boolean)))


def shanghaitech_boxes(download: Download, output: Path) -> None:
    _masks(download.find("test_frame_mask/*.npy")).write_parquet(output / "labels.parquet")
    _write((_read(file, _boxes) for file in download.find("st/train_txt/*.txt")), output / "train.parquet")
    test = [_read(file, _boxes) for file in download.find("st/test_txt/*.txt")]
    _write((rows.drop("abnormal_ped") for rows in test), output / "test.parquet")
    people = (rows.select("clip", "track", "frame", anomalous="abnormal_ped") for rows in test)
    _write(people, output / "person-labels.parquet")


def _walks(path: Path) -> pl.DataFrame:
    frame, track, x, y = _numbers(path, 4).T
    recording = re.sub(r"_(train|val)$", "", path.stem)
    return _tracks(recording, recording, _ETH_UCY_FPS, track, frame).with_columns(x=x, y=y)


def eth_ucy(download: Download, output: Path) -> None:
    for scene in _ETH_UCY_SCENES:
        for part in ("train", "val", "test"):
            _write(map(_walks, download.find(f"{scene}/{part}/*.txt")), output / scene / f"{part}.parquet")


def _concourse_walk(path: Path) -> pl.DataFrame:
    u, v, frame = _numbers(path, 3).T
    person = np.full(len(frame), _read(path, lambda _: int(path.stem)))
    rows = _tracks("concourse", "concourse", _GRAND_CENTRAL_FPS, person, frame)
    return rows.with_columns(u=u.astype("f4"), v=v.astype("f4"))


def grand_central(download: Download, output: Path) -> None:
    """The manual's figures rest on `tracks`, where the homography got the column first. `rectified` is truer."""
    rows = pl.concat(map(_concourse_walk, download.find("Annotation/*.txt")))
    for name, order, scale in (("tracks", ("u", "v"), 1.0), ("rectified", ("v", "u"), 0.8)):
        mapped = homogeneous(rows.select(order).to_numpy()) @ _GRAND_CENTRAL_HOMOGRAPHY.T
        x, y = (scale * mapped[:, :2] / mapped[:, 2:]).round(2).T
        rows.with_columns(x=x, y=y).write_parquet(output / f"{name}.parquet")


def _film(folder: Path, target: Path) -> int:
    """Returns the number of frames."""
    target.parent.mkdir(exist_ok=True)
    pictures = FrameFolder(folder, _PED2_FPS)
    write_video(target, ((frame.t, frame.bgr()) for frame in pictures.frames()), _PED2_FPS, crf=1)
    return len(pictures.files)


def ucsd_ped2(download: Download, output: Path) -> None:
    script = download.find("UCSDped2/Test/UCSDped2.m")[0]
    stretches = re.findall(r"gt_frame\s*=\s*\[([^\]]*)\]", read_text(script))
    tests = download.find("UCSDped2/Test/Test[0-9][0-9][0-9]")
    if len(tests) != len(stretches):
        raise InputError(f"{script}: it labels {len(stretches)} clips, and there are {len(tests)}")
    labels = []
    for folder, text in zip(tests, stretches, strict=True):
        clip = folder.name[-2:]
        frames = np.arange(_film(folder, output / "clips" / f"{clip}.mp4"), dtype=np.int32)
        labels.append(pl.DataFrame({"clip": clip, "frame": frames, "anomalous": np.isin(frames + 1, _listed(text))}))
    pl.concat(labels).write_parquet(output / "labels.parquet")
    for folder in download.find("UCSDped2/Train/Train[0-9][0-9][0-9]"):
        _film(folder, output / "train" / f"{folder.name}.mp4")


def _listed(text: str) -> list[int]:
    """Every number of ranges such as "3-5 9" or "3:5, 9"."""
    ranges = re.findall(r"(\d+)(?:[-:](\d+))?", text)
    return [number for first, last in ranges for number in range(int(first), int(last or first) + 1)]


def fights(download: Download, output: Path) -> None:
    for name, pattern in (("fight", "fight/fi[0-9][0-9][0-9].mp4"), ("normal", "noFight/nofi[0-9][0-9][0-9].mp4")):
        for clip in download.find(pattern):
            folder = output / ("test" if int(clip.stem[-3:]) in _listed(_TEST_FIGHTS[name]) else "train") / name
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(clip, folder / clip.name)


CONVERTERS: dict[str, Callable[[Download, Path], None]] = {
    "hr-shanghaitech": hr_shanghaitech,
    "hr-avenue": hr_avenue,
    "shanghaitech-boxes": shanghaitech_boxes,
    "eth-ucy": eth_ucy,
    "grand-central": grand_central,
    "ucsd-ped2": ucsd_ped2,
    "fights": fights,
}
