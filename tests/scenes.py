"""Footage and tracks in which the truth is known."""

from itertools import islice

import cv2
import numpy as np
import polars as pl

from oddsight.core.pose import STANDING_Y, pose_column
from oddsight.formats.video import Video
from oddsight.formats.video_out import write_video

RATE = 10
HEIGHT_PX = 100


def film(path, pictures, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, ((index / rate, picture) for index, picture in enumerate(pictures)), rate, crf=18)
    return path


class Street:
    """OpenCV's sample video: its frames, the empty scene, and one real person to place in it."""

    def __init__(self, path):
        with Video(path) as video:
            frames = [frame.bgr().copy() for frame in islice(video.frames(), 200)]
        self.frames = frames[:120]
        self.empty = np.median(frames[::10], axis=0).astype(np.uint8)
        cut = np.s_[215:312, 248:288]
        self._person = frames[0][cut]
        differs = cv2.absdiff(frames[0], self.empty)[cut].max(axis=2) > 30
        self._mask = cv2.morphologyEx(differs.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3))) > 0

    def with_people(self, *feet):
        picture, (height, width) = self.empty.copy(), self._mask.shape
        for x, y in feet:
            left, top = round(x) - width // 2, round(y) - height
            picture[top : top + height, left : left + width][self._mask] = self._person[self._mask]
        return picture


def walker(track, start_s, begin, velocity, seconds=8.0, label="person", seed=0, posed=False):
    """Boxes of someone whose feet move from `begin` at `velocity`, in pixels a second."""
    random = np.random.default_rng([seed, track])
    frames = round(start_s * RATE) + np.arange(round(seconds * RATE))
    t = frames / RATE
    x, y = (np.add(begin, np.outer(t - t[0], velocity)) + random.normal(0, 0.4, (len(t), 2))).T
    rows = pl.DataFrame({"track": track, "frame": frames, "t": t, "label": label})
    rows = rows.with_columns(x1=x - 19, y1=y - HEIGHT_PX, x2=x + 19, y2=y)
    if posed:
        swing = np.outer(np.sin(6 * t + random.uniform(0, 6)), [0] * 7 + [4, -4, 8, -8, 0, 0, -6, 6, -12, 12])
        across = x[:, None] + swing + np.array([0, *[2, -2] * 2, *[9, -9] * 6])
        down = y[:, None] - HEIGHT_PX * (1 - STANDING_Y)
        joints = np.stack([across, down, np.ones_like(down)], axis=2)
        joints[..., :2] += random.normal(0, 1, joints[..., :2].shape)
        rows = rows.with_columns(pose_column(joints))
    return rows


def crowd(people=120, seed=0, posed=False):
    """One walker every two seconds, all going right along one pavement."""
    random = np.random.default_rng(seed)
    return pl.concat(
        walker(index, 2 * index, (30, random.uniform(280, 360)), random.normal((80, 0), (7, 2)), seed=seed, posed=posed)
        for index in range(people)
    )


def saved(path, *tables):
    table = pl.concat(tables, how="diagonal_relaxed")
    table.write_parquet(path) if path.suffix == ".parquet" else table.write_csv(path)
    return path
