"""Simulated anomalies, made by distorting real normal tracks. The scorer is tuned on these and on no test label."""

import numpy as np
import polars as pl

from oddsight.core.pose import joints_of, pose_column
from oddsight.core.tracks import BOX
from oddsight.geometry import boxes
from oddsight.geometry.skeletons import boxes_around, seen_mean

KINDS = {
    "ride": 0.42,
    "run": 0.24,
    "scuffle": 0.12,
    "jump": 0.05,
    "throw": 0.05,
    "fall": 0.04,
    "stray": 0.04,
    "near": 0.04,
}
"""With their shares. Most of what is unusual among pedestrians is a cyclist, a skater or a runner."""
_SECONDS = (3, 8)
_PLANTED_ID = 1_000_000


def planted(tracks, kind, random):
    """One clip with an anomaly added, and its kind, first frame and last frame; None if no track lends itself."""
    frames = tracks["frame"].max() + 1
    rate = tracks["frame"].max() / tracks["t"].max()
    wanted_speed = {"ride": random.uniform(0.9, 2.4), "run": random.uniform(1.1, 2.4)}.get(kind)  # Heights a second.
    way = (pl.col("x1").last() - pl.col("x1").first()).abs() / (pl.col("y2") - pl.col("y1")).median()
    spans = tracks.group_by("track").agg(rows=pl.len(), speed=way * rate / pl.len()).sort("track")
    spans = spans.with_columns(pace=(wanted_speed / pl.col("speed")).clip(1.2) if wanted_speed else 1)
    spans = spans.filter(pl.col("rows") > 2 * pl.col("pace") * rate, pl.col("speed") > 0.25)
    if spans.is_empty():
        return tracks, None
    track, pace = spans.select("track", "pace").row(int(random.integers(len(spans))))
    donor = tracks.filter(track=track).sort("frame")
    count = int(min(random.uniform(*_SECONDS) * rate, len(donor) / pace, frames / 2))
    first = int(random.integers(frames - count))
    begin = int(random.integers(len(donor) - int((count - 1) * pace)))
    rows = donor[begin + np.arange(count)]
    corners = rows.select(BOX).to_numpy().astype(float)
    feet = _steady(np.column_stack([boxes.centres(donor.select(BOX).to_numpy())[:, 0], donor["y2"]]), rate)
    heights = _steady(boxes.heights(donor.select(BOX).to_numpy())[:, None], rate)[:, 0]
    own, replayed = begin + np.arange(count), begin + (np.arange(count) * pace).astype(int)
    points = joints_of(rows["pose"]) if "pose" in rows.columns else corners[:, [[0, 1], [2, 1], [0, 3], [2, 3]]]
    body = (points - feet[own, None]) / heights[own, None, None]
    if kind == "ride":  # No stride, but the pose estimator's noise stays.
        body = seen_mean(body, axis=0) + 0.7 * np.diff(body, axis=0, prepend=body[:1])
    place = replayed if kind in ("ride", "run", "stray", "near") else np.full(count, begin)
    acted, shift, scale = _act(kind, body, np.arange(count) / rate, random)
    vigour = random.uniform(0.35, 1)  # Real anomalies are often mild.
    body, shift, scale = body + vigour * (acted - body), vigour * shift, 1 + vigour * (scale - 1)
    points = feet[place, None] + (body * scale + shift) * heights[place, None, None]
    if "pose" in rows.columns:
        corners = boxes_around(points.astype("f4"))
        rows = rows.with_columns(pose_column(np.concatenate([points, np.ones((count, 17, 1))], axis=2)))
    else:
        corners = np.concatenate([points.min(axis=1), points.max(axis=1)], axis=1)
    # Trackers lose people who do odd things more often than others.
    ids = _PLANTED_ID + np.cumsum(random.random(count) < random.choice([0.2, 1, 3]) / rate)
    rows = rows.with_columns(pl.DataFrame(corners.astype("f4"), list(BOX), orient="row")).with_columns(
        track=ids.astype(np.int32), frame=first + np.arange(count, dtype=np.int32), t=(first + np.arange(count)) / rate
    )
    hidden = np.zeros(count, bool)
    for start in np.flatnonzero(random.random(count) < 0.3 / rate):
        hidden[start : start + int(random.uniform(0.3, 1.5) * rate)] = True
    rows = rows.filter(~hidden)
    return pl.concat([tracks, rows], how="vertical_relaxed").sort("t", "track"), (kind, first, first + count - 1)


def _steady(values, rate):
    reach = int(rate / 4)
    padded = np.pad(values, ((reach, reach), (0, 0)), mode="reflect", reflect_type="odd")
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=0).mean(axis=2)


def _act(kind, body, t, random):
    """The body in heights from the feet, y downward; and its shift and scale."""
    body, shift, scale = body.copy(), np.zeros((len(t), 1, 2)), 1.0
    posed = body.shape[1] == 17

    def wave(hertz):
        return np.sin(2 * np.pi * (random.uniform(0.7, 1.3) * hertz * t + random.random()))[:, None]

    def move(joints, x, y):
        if posed:
            reach = np.where(np.isin(joints, (7, 8)), 0.5, 1)
            body[:, joints, 0] += x * reach
            body[:, joints, 1] += y * reach

    facing = random.choice([-1, 1])
    if kind == "ride":
        seated = random.random() < 0.7
        body[..., 0] *= random.uniform(1, 1.4) if not posed else 0.7
        move([7, 8, 9, 10], seated * 0.13 * facing, seated * -0.07)
        move([13, 14], seated * 0.1 * facing, seated * -0.1 * (1 + wave(1) * [0.5, -0.5]))
    elif kind == "run":
        body[..., 0] *= 1.25
        move([9, 10], 0.08 * wave(1.4) * [1, -1], -0.14)
        shift[..., 1] = 0.03 * wave(2.8)
    elif kind == "scuffle":
        shift[..., 0] = random.uniform(0.1, 0.3) * (wave(0.5) + 0.4 * wave(1.3))
        body[..., 0] -= body[..., 1] * 0.15 * wave(0.7)
        move([7, 8, 9, 10], 0.15 * facing * (1 + wave(1)), -0.12 * (1 + wave(0.8)))
    elif kind == "jump":
        shift[..., 1] = -random.uniform(0.15, 0.3) * np.abs(wave(0.7))
        move([7, 8, 9, 10], 0, -0.15 * (1 + wave(0.7)))
    elif kind == "fall":
        angle = (facing * random.uniform(0.8, 1.5) * np.clip(t / 0.8, 0, 1))[:, None]
        x, y = body[..., 0].copy(), body[..., 1].copy()
        body[..., 0], body[..., 1] = x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)
    elif kind == "throw":
        raised = np.maximum(wave(0.4), 0)
        move([7, 8, 9, 10], 0.1 * facing * raised, -0.55 * raised)
        body[..., 1] *= 1 + (0 if posed else 0.15) * raised
    elif kind == "stray":
        shift[..., 1] = facing * random.uniform(0.7, 1.5)
    else:
        scale = random.uniform(1.5, 2.2)
        shift[..., 1] = 0.6 * (scale - 1)
    return body, shift, scale
