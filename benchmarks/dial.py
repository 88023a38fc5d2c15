"""Alerts against the dial, over simulated days of normal tracks, with the live learner from an empty start."""

import argparse
from dataclasses import replace
from datetime import UTC, datetime
from time import perf_counter

import common
import numpy as np
import polars as pl

from oddsight.analysers.base import Context
from oddsight.analysers.trajectory.density.online import OnlineModel
from oddsight.core.observations import SCENE, Observation
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.core.tracks import Clip, Recording, wall_times
from oddsight.events.lifecycle import Transition
from oddsight.pipeline.camera_pipeline import CameraPipeline

_SIZE, _RATE_HZ, _DAY_S = (1280, 720), 4, 86_400
_START = datetime(2026, 3, 2, tzinfo=UTC)
_DOORS = np.array([(40, 420), (1240, 460), (640, 260), (300, 690), (1100, 280)])
_DOOR_SHARES = (0.35, 0.35, 0.2, 0.09, 0.01)
_TRAFFIC_BY_HOUR = np.array([0.02] * 6 + [0.3, 1, 2, 1, 1, 1, 2, 1.5, 1, 1, 1.5, 2, 1.5, 1, 0.5, 0.3, 0.1, 0.05])
CAMERAS = {"A side door": 100, "A shop": 600, "A street": 2500}
"""People a day."""
_CUES_A_DAY = 15


def walk(random):
    """Boxes of someone who goes between two doors. Some hurry, swerve or stop, and the tracker sometimes slips."""
    begin, end = _DOORS[random.choice(len(_DOORS), 2, replace=False, p=_DOOR_SHARES)] + random.normal(0, 12, (2, 2))
    bend = (begin + end) / 2 + np.clip(40 * random.standard_t(4, 2), -250, 250)
    stature = random.lognormal(0, 0.06) * (0.7 if random.random() < 0.05 else 1)
    heights_per_s = 0.8 * np.exp(np.clip(0.15 * random.standard_t(5), -1, 1.1))
    shares = np.linspace(0, 1, 200)[:, None]
    path = (1 - shares) ** 2 * begin + 2 * shares * (1 - shares) * bend + shares**2 * end
    heights = stature * (20 + 0.2 * path[:, 1])
    steps_s = np.r_[0, np.hypot(*(np.diff(path, axis=0) * (1, 1.5)).T) / heights[1:] / heights_per_s]
    if random.random() < 0.1:
        steps_s[random.integers(20, 180)] += min(random.lognormal(np.log(6), 1), 150)
    times_s = np.cumsum(steps_s)
    t = np.arange(0, times_s[-1], 1 / _RATE_HZ)
    x, y, height = (np.interp(t, times_s, values) for values in (*path.T, heights))
    width = height * random.lognormal(np.log(0.38), 0.12) * (1 + 0.12 * np.sin(11 * t))
    corners = np.column_stack([x - width / 2, y - height, x + width / 2, y])
    corners += 0.012 * height[:, None] * random.standard_t(4, corners.shape)
    corners += (random.random((len(t), 1)) < 0.003) * height[:, None] * np.tile(random.normal(0, 0.4, (len(t), 2)), 2)
    return t, corners


def scene_cues(days, random):
    """A restless scene: things come and go anywhere, and the flow is surprising, with scores at random."""
    kinds = {"appeared": "change", "vanished": "change", "flow": "unusual-motion"}
    for t in np.sort(random.uniform(0, days * _DAY_S - 100, random.poisson(_CUES_A_DAY * days))).tolist():
        signal, (x, y) = str(random.choice(list(kinds))), random.uniform(0, np.subtract(_SIZE, 40)).tolist()
        cue = Observation(SCENE, kinds[signal], t, t + 5, random.uniform(6, 12), signal=signal, is_cue=True)
        yield replace(cue, region=(x, y, x + 40, y + 40), measured=4.0, usual=1.0)


def recording(people_a_day, days, seed):
    random, tables = np.random.default_rng(seed), []
    rates = np.outer(random.lognormal(0, 0.25, days), people_a_day * _TRAFFIC_BY_HOUR / _TRAFFIC_BY_HOUR.sum())
    hours = np.repeat(np.arange(rates.size), random.poisson(rates.ravel()))
    for track, start_s in enumerate(np.sort(3600 * (hours + random.random(len(hours)))).round(), start=1):
        t, corners = walk(random)
        tables.append(np.column_stack([np.full(len(t), track), start_s + t, corners]))
    tracks = pl.DataFrame(np.concatenate(tables), ["track", "t", "x1", "y1", "x2", "y2"]).sort("t", "track")
    tracks = tracks.cast({"track": pl.Int32}).with_columns(
        label=pl.lit("person"), time=wall_times(_START.timestamp() + tracks["t"].to_numpy(), _START)
    )
    clip = Clip("a", "a", np.array([0.0, days * _DAY_S]), _START, _SIZE, stated_frames=days * _DAY_S * _RATE_HZ)
    return Recording((clip,), (0.0,), tracks, observations=list(scene_cues(days, random)))


def alerts(people_a_day, days, seed):
    pipeline = CameraPipeline(Context(recording(people_a_day, days, seed), models=[OnlineModel("a")]))
    return [one.event for output in pipeline.run() for one in output.updates if one.transition is Transition.ENDED]


def over_the_dial(events, days):
    """Those that the tracks raised, and all."""
    of_tracks = [event for event in events if event.findings[0]["source"] != SCENE]
    return np.array([len(of_tracks), len(events)]) / days / ALERTS_PER_DAY


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--days", type=int, default=30)
    arguments.add_argument("--seed", type=int, default=1, help="the settings were chosen on seed 0")
    arguments.add_argument("--first-days", type=int, default=5, help="how many first days to average")
    options = arguments.parse_args()
    common.row("People a day", "Tracks", "With the scene", "First day", "With the scene", "Kinds", "Seconds")
    for name, people in CAMERAS.items():
        started_s, events = perf_counter(), alerts(people, options.days, options.seed)
        first_days = (alerts(people, 1, [options.seed, run + 1]) for run in range(options.first_days))
        first = np.mean([over_the_dial(some, 1) for some in first_days], axis=0)
        kinds = pl.Series([event.kind for event in events], dtype=pl.String).value_counts(sort=True).rows()
        ratios = over_the_dial(events, options.days)
        common.row(f"{name}, {people}", *ratios, *first, kinds, round(perf_counter() - started_s))


if __name__ == "__main__":
    main()
