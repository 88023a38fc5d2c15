"""The pose files of research data sets, as tables: AlphaPose's tracked people, skeleton CSVs, and frame masks."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsight.core.errors import InputError
from oddsight.core.pose import JOINTS, POSE, pose_column
from oddsight.formats.tables import LINE, numbers

ALPHAPOSE_ENDING = "_alphapose_tracked_person"
ONE_PERSON = "_one_person"
SKELETON_COLUMNS = 1 + 2 * JOINTS


def is_alphapose(document: Any) -> bool:
    """Only its first person's first frame is checked."""
    person = next(iter(document.values()), None) if isinstance(document, dict) else None
    piece = person[0] if isinstance(person, list) and person else person
    entry = next(iter(piece.values()), None) if isinstance(piece, dict) else None
    return document == {} or (isinstance(entry, dict) and "keypoints" in entry)


def from_alphapose(document: dict[str, Any], path: Path) -> pl.DataFrame:
    """`{person: {frame: {"keypoints": [x, y, confidence, ...]}}}`. A person may also be a list of such pieces."""
    try:
        rows = [
            (person, frame, entry["keypoints"])
            for person, pieces in document.items()
            for piece in (pieces if isinstance(pieces, list) else [pieces])
            for frame, entry in piece.items()
        ]
        lengths = {np.size(keypoints) for _, _, keypoints in rows}
        _require_joints(path, lengths - {3 * JOINTS})
        values = np.array([np.ravel(keypoints) for _, _, keypoints in rows], "f4").reshape(-1, JOINTS, 3)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f'{path}: not AlphaPose tracked-person JSON, {{person: {{frame: {{"keypoints": [...]}}}}}} ({error!r:.80})'
        ) from error
    names = pl.DataFrame([row[:2] for row in rows], schema={"track": pl.String, "frame": pl.String}, orient="row")
    return names.with_columns(pose_column(values)).with_row_index(LINE, offset=1)


def is_skeleton_table(table: pl.DataFrame) -> bool:
    """No header, and too wide to be MOT text."""
    return "column_20" in table.columns


def from_skeleton_table(table: pl.DataFrame, path: Path) -> pl.DataFrame:
    """One person: a frame, then x and y for each joint, with 0, 0 for one that is missing."""
    count = table.width - 2
    if count != 2 * JOINTS:
        raise InputError(f"{path}: a skeleton file has a frame and x, y for {JOINTS} joints, not {count / 2:g}")
    columns = [numbers(table, f"column_{index + 2}", path).cast(pl.Float32) for index in range(count)]
    poses = skeleton_poses(pl.DataFrame(columns).to_numpy())
    track = re.sub(r"^0+(?=\d+$)", "", path.stem)
    return table.select(LINE, frame="column_1", track=pl.lit(track), pose=poses, **{ONE_PERSON: True})


def skeleton_poses(coordinates: np.ndarray) -> pl.Series:
    points = coordinates.reshape(-1, JOINTS, 2)
    return pose_column(np.concatenate([points, (points != 0).any(axis=2, keepdims=True)], axis=2))


def typed_poses(poses: pl.Series, path: Path) -> pl.Series:
    """From lists of 51 numbers, lists of 17 triples, or either as text."""
    try:
        if poses.dtype == pl.String:
            cells = poses.str.extract_all(r"(?i)nan|null|[-+]?[\d.]+(?:e[-+]?\d+)?")
            poses = cells.list.eval(pl.element().cast(pl.Float32, strict=False))
        elif isinstance(poses.dtype, pl.Array):
            poses = poses.arr.to_list() if poses.dtype.size != 3 * JOINTS else poses
        if isinstance(poses.dtype, pl.List):
            if poses.dtype.inner.is_nested():
                poses = poses.list.eval(pl.element().explode())
            _require_joints(path, set(poses.list.len().drop_nulls().unique()) - {3 * JOINTS})
        known = poses.cast(POSE)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: the pose column holds {poses.dtype}, not lists of numbers") from error
    values = known.to_numpy().reshape(-1, JOINTS, 3)
    if ((values[..., 2] > 0) == np.isfinite(values[..., :2].sum(axis=2))).all():
        return known
    return pl.select(pose=pl.when(known.is_not_null()).then(pose_column(values))).to_series()


def poses_as_text(poses: pl.Expr) -> pl.Expr:
    return poses.arr.to_list().list.eval(pl.element().round(2).cast(pl.String)).list.join(" ")


def _require_joints(path: Path, other_lengths: set[int]) -> None:
    if other_lengths:
        length = min(other_lengths)
        raise InputError(f"{path}: a pose has {length} numbers; it needs x, y and confidence for {JOINTS} COCO joints")


def read_masks(path: Path) -> pl.DataFrame:
    """Labels from a `.npy` file, or a folder with one for each clip: a value or a picture per frame, 0 if normal."""
    tables = []
    for file in sorted(path.glob("*.npy")) if path.is_dir() else [path]:
        try:
            mask = np.load(file, mmap_mode="r", allow_pickle=False)
            anomalous = mask.reshape(len(mask), -1).any(axis=1)
        except (OSError, ValueError, TypeError, EOFError) as error:
            raise InputError(f"{file}: not a NumPy array with a value for each frame ({error})") from error
        frames = np.arange(len(mask), dtype=np.int32)
        tables.append(pl.DataFrame({"clip": file.stem, "frame": frames, "anomalous": anomalous}))
    if not tables:
        raise InputError(f"{path}: no .npy frame mask in this folder")
    return pl.concat(tables)
