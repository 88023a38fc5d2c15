"""Footage and tracks in which the truth is known."""

import copy
import subprocess
from datetime import UTC, datetime
from itertools import islice

import cv2
import numpy as np
import polars as pl
from servers import program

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

    def in_top(self, bgr):
        """The same street, whose person wears a top of that colour."""
        street = copy.copy(self)
        street._person = self._person.copy()
        street._person[18:52] = np.clip(0.5 * self._person[18:52] + bgr, 0, 255)
        return street

    def swaying(self, feet, index):
        """Someone who stands on the spot, and leans by a few degrees."""
        return self.with_fallen(feet, 2 * np.sin(index / 4))

    def with_fallen(self, feet, degrees):
        """The person at twice the size, tipped over about their feet."""
        height, width = self._mask.shape
        turn = cv2.getRotationMatrix2D((width / 2, height), degrees, 2)
        turn[:, 2] += np.subtract(feet, (width / 2, height))
        person, mask = (
            cv2.warpAffine(part, turn, self.empty.shape[1::-1]) for part in (self._person, self._mask * 1.0)
        )
        return np.where(mask[..., None] > 0.5, person, self.empty)

    def with_flames(self, seed):
        """Tongues of noise that are hottest at their foot."""
        random, picture = np.random.default_rng(seed), self.empty.copy()
        noise = sum(
            cv2.resize(random.random((n, 2 * n)), (200, 240), interpolation=cv2.INTER_CUBIC) / n for n in (4, 9, 20)
        )
        down, across = np.mgrid[0:1:240j, -1:1:200j]
        heat = np.clip((down * np.minimum(12 * (1 - down), 1) - across**2) * noise * 5 - 0.15, 0, 1)[..., None]
        colours = 255 * np.clip(heat * (2.2, 1.7, 4) - (1.4, 0.2, 0), 0, 1)
        patch, opacity = picture[280:520, 250:450], np.minimum(5 * heat, 1)
        patch[:] = patch * (1 - opacity) + colours * opacity
        return picture

    def crossing(self, before_s=1.0, after_s=1.0):
        """Someone walks from x = 250 to 550 along y = 400 in four seconds, and into `DOOR` halfway."""
        walk = [self.with_people((x, 400)) for x in np.linspace(250, 550, 4 * RATE)]
        return [self.empty] * round(before_s * RATE) + walk + [self.empty] * round(after_s * RATE)


DOOR = """
[cameras.{0}.zones.door]  # Staff only
kind = "restricted"
polygon = [[400, 340], [600, 340], [600, 460], [400, 460]]
"""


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


def street_path(kind, random):
    """A point a second, in metres, on a street that runs 30 m to the east."""
    t = np.arange(22 if kind == "walk" else 80)
    begin = np.array([0 if kind in ("walk", "slow-linear") else random.uniform(8, 22), random.uniform(0, 6)])
    turn = 0.35 * t + np.cumsum(random.normal(0, 0.2, len(t)))
    steps = {
        "walk": np.tile([random.normal(1.35, 0.12), 0], (len(t), 1)),
        "slow-linear": np.tile([random.uniform(0.28, 0.38), 0], (len(t), 1)),
        "stationary": np.zeros((len(t), 2)),
        "wandering": 0.8 * np.column_stack([np.cos(turn), np.sin(turn)]),
    }[kind]
    return (begin + np.cumsum(steps, axis=0) + random.normal(0, 0.05, (len(t), 2)))[:: random.choice([1, -1])]


SLOW = ("wandering", "slow-linear", "stationary")


def street_tracks(walkers, day=0, odd=0, camera="a", paths=()):
    """In degrees. Tracks start 15 s apart; those from 1001 on take the slow behaviours in turn."""
    random = np.random.default_rng([day, ord(camera)])
    tracks = [(n + 1, 15 * n, street_path("walk", random)) for n in range(walkers)]
    tracks += [(1001 + n, 15 * walkers * (n + 0.5) // odd, street_path(SLOW[n % 3], random)) for n in range(odd)]
    tables = [
        pl.DataFrame({"camera": camera, "track": track, "time": int(start_s) + np.arange(len(path))}).with_columns(
            lat=(37.4 + path[:, 1] / 111_000).round(8), lon=(127 + path[:, 0] / 88_500).round(8)
        )
        for track, start_s, path in [*tracks, *paths]
    ]
    start = datetime(2026, 3, 14 + day, 9, tzinfo=UTC)
    return pl.concat(tables).with_columns(time=start + pl.duration(seconds="time"))


def moving_pattern(path, seconds=4, size="320x240", *options):
    """FFmpeg's moving pattern as a camera would send it: ten frames a second, and a key frame each second."""
    source = ["-f", "lavfi", "-i", f"testsrc=duration={seconds}:size={size}:rate=10", "-pix_fmt", "yuv420p"]
    encoding = ["-g", "10", "-bf", "0", "-preset", "ultrafast", *options]
    subprocess.run([program("ffmpeg"), "-v", "error", *source, *encoding, path], check=True)
    return path
