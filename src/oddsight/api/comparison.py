"""The `compare` function."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from oddsight.analysers.trajectory import BatchModel, smoothing
from oddsight.api.options import AnyPath, Paths, ReadingChoices, path_list, reading_from, running
from oddsight.api.outputs import output_file, writing_table
from oddsight.api.unused_options import refuse_given, refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.tracks import OWN_ID, Recording
from oddsight.formats.spill_store import ConfirmedRecordings, LazyRecordings
from oddsight.formats.tables import write_csv
from oddsight.formats.track_files import read_columns
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import find_inputs
from oddsight.pipeline.models import new_model
lazy from oddsight.evaluation import protocols
lazy from oddsight.workflows.scan import frames_of
lazy from oddsight.workflows.scan_cameras import scan_footage

_METRICS = ("auc_roc", "auc_pr", "eer")
_DEFAULT_SEEDS = 3
_MAX_SEEDS = 100


def compare(
    test: Paths,
    labels: AnyPath,
    output: AnyPath | None = None,
    *,
    train: Paths | None = None,
    methods: Iterable[str] = (),
    scores: Paths | None = None,
    seeds: int | None = None,
    causal: bool = False,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> pl.DataFrame:
    """Compare methods and outside scores on labelled frames. All get the same smoothing.

    Args:
        test: The footage or tracks to score.
        labels: Says which frames of `test` are anomalous.
        output: A .csv file for the table.
        train: Normal footage or tracks for the methods to learn from.
        methods: Names of methods, or your own as "module:Class". "speed" and "z-score" are plain baselines.
        scores: Tables of outside scores, with `frame` and `score`, and `track` if they score each object.
        seeds: How many times each method learns. 3 by default.
        causal: Use no later frame, as a live camera must.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The reading, network and table options that `help(oddsight)` lists.

    Returns:
        A row for each method or table: `auc_roc`, `auc_pr` and `eer` as means over the seeds, each with its
        standard deviation.

    Example:
        >>> oddsight.compare("test.parquet", "labels.csv", train="normal.parquet", methods=["density", "dcmu"])
    """
    listener, methods, outside = listener or Listener(), list(methods), path_list(scores)
    if not methods:
        refuse_given({"train": path_list(train) or None, "seeds": seeds}, ["train", "seeds"], "it is for a --method")
    seeds = _DEFAULT_SEEDS if seeds is None else seeds
    if not (methods or outside) or (methods and train is None) or not 1 <= seeds <= _MAX_SEEDS:
        raise InputError(f"give --method with --train, or --scores; --seeds is from 1 to {_MAX_SEEDS}")
    reading = reading_from(choices, causal, paths := path_list(test))
    testing, training = (find_inputs(some, reading.tables) for some in (paths, path_list(train)))
    read = [labels, *outside, *testing.names, *training.names]
    target = None if output is None else output_file(output, "metrics", (".csv",), read)
    refuse_unused(choices, reading.tables, [testing, training], [Path(labels), *outside])
    for method in methods:
        if isinstance(new_model(method, {}, 0).model, BatchModel) and causal:
            raise InputError(f"--causal: {method} scores finished tracks, so it needs their later rows")
    with running(reading, choices) as reading:
        truth, results = protocols.read_labels(Path(labels), reading.tables), list[dict[str, Any]]()
        normal = footage.load(training, reading, listener) if methods else None
        tested = footage.load(testing, reading, listener, normal.known if normal else None)

        def add_result(name: str, frames: pl.DataFrame) -> None:
            metrics = protocols.compare(frames, truth, name, Path(labels))
            if not set(_METRICS) <= set(metrics):
                raise InputError(f"{labels}: it must mark frames as anomalous or not")
            results.append({"method": name} | {key: metrics[key] for key in _METRICS})

        for path in outside:
            table = read_columns(path, reading.tables)
            add_result(
                str(path),
                pl.concat(frames_of(one, causal, worst) for one, worst in _with_scores(tested, table, path, causal)),
            )
        for method, seed in ((method, seed) for method in methods for seed in range(seeds)):
            assert normal
            (model := new_model(method, {}, seed).model).learn(ConfirmedRecordings(normal.spilled), listener)
            cameras = scan_footage(tested, [model], None, causal, Listener(), reading.workers)[0]
            add_result(method, pl.concat(one.frames for camera in cameras for one in camera.scans).collect())
    spreads = (step for key in _METRICS for step in (pl.col(key).mean(), pl.col(key).std().alias(f"{key}_std")))
    summary = pl.DataFrame(results).group_by("method", maintain_order=True).agg(pl.len().alias("runs"), *spreads)
    if target:
        with writing_table(target, listener) as staging:
            write_csv(summary, staging)
    return summary


def _with_scores(
    tested: footage.Footage, table: pl.DataFrame, path: Path, causal: bool
) -> Iterator[tuple[Recording, pl.DataFrame | None]]:
    """Yield each recording with the outside scores: in its rows if they are per track, else as a table of frames."""
    if not {"frame", "score"} <= set(table.columns) or not table["score"].count():
        raise InputError(f"{path}: it needs the columns frame and score, and track if it scores each object")
    # Smoothing takes scores from 0 up. Moving and stretching them changes no ranking.
    lowest, span = table["score"].min(), max(np.ptp(table["score"].drop_nulls().to_numpy()), 1e-300)
    key = [name for name in ("clip", "track", "frame") if name in table.columns]
    table = table.with_columns(10 * (pl.col("score") - lowest) / span, pl.col("^track$").cast(pl.String))
    for recording in LazyRecordings(tested.spilled):
        own = table.filter(camera=recording.camera) if "camera" in table.columns else table
        own = own.group_by(key).agg(pl.col("score").max())
        if "track" not in key:
            yield recording, own
            continue
        rows = recording.tracks.select("clip", "frame", track=pl.col(OWN_ID).cast(pl.String))
        raw = rows.join(own, on=key, how="left", maintain_order="left")["score"].to_numpy()
        yield replace(recording, tracks=smoothing.with_scores(recording.tracks, raw, causal)), None
