"""The `learn` function."""

from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.analysers.trajectory import Model, Validation
from oddsight.api.options import (
    AnyPath,
    Paths,
    ReadingChoices,
    checked_seed,
    path_list,
    reading_from,
    running,
)
from oddsight.api.outputs import output_model
from oddsight.api.unused_options import refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.formats.spill_store import ConfirmedRecordings, LazyRecordings
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import find_inputs
from oddsight.pipeline.models import load_model, new_model, save_model
lazy from oddsight.evaluation.protocols import compare, read_labels
lazy from oddsight.workflows.scan import scan_recording


def learn(
    inputs: Paths,
    output: AnyPath,
    *,
    method: str | None = None,
    model: AnyPath | None = None,
    settings: dict[str, Any] | None = None,
    seed: int | None = None,
    validation: Paths | None = None,
    validation_labels: AnyPath | None = None,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Path:
    """Learn what is normal from footage or tracks that are known to be normal.

    Args:
        inputs: Videos, folders, track files, track tables, or a site file for its stored tracks.
        output: The model's folder. A model that is there already moves to `previous-model` inside it.
        method: "density" (the default), "tsgad", "track-vae", "dcmu", the baselines "speed" and "z-score", or
            your own as "module:Class".
        model: An earlier model to add to.
        settings: The method's own settings, which docs/methods.md lists.
        seed: The same seed gives the same model. 0 by default.
        validation: Footage or tracks to check the learning on. docs/methods.md says what each method does with it.
        validation_labels: Labels for `validation`.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The reading, network and table options that `help(oddsight)` lists.

    Returns:
        The model's folder.

    Example:
        >>> model = oddsight.learn("monday/", "model")
        >>> oddsight.learn("tuesday/", model, model=model)
        >>> oddsight.scan("wednesday/", "result", model=model)
    """
    paths, listener = path_list(inputs), listener or Listener()
    target = output_model(output, "learn", model)
    seed = None if seed is None else checked_seed(seed)
    if validation_labels and not validation:
        raise InputError("--validation-labels needs --validation")
    stored = (
        load_model(Path(model), settings or {}, method, seed)
        if model
        else new_model(method or "density", settings or {}, seed or 0)
    )
    if method not in (None, stored.method):
        raise InputError(f"{model}: its method is {stored.method}, not {method}")
    reading = reading_from(choices, paths=paths)
    normal, others = (find_inputs(some, reading.tables) for some in (paths, path_list(validation)))
    refuse_unused(choices, reading.tables, [normal, others], path_list(validation_labels))
    with running(reading, choices) as reading:
        loaded = footage.load(normal, reading, listener, stored.known)
        checks, stored.known = None, loaded.known
        if validation:
            recordings = ConfirmedRecordings(footage.load(others, reading, listener, loaded.known).spilled)
            checks = Validation(recordings, None)
            if validation_labels:
                labels = read_labels(Path(validation_labels), reading.tables)
                checks = Validation(recordings, partial(_auc, recordings, labels), labels)
        stored.model.learn(ConfirmedRecordings(loaded.spilled), listener, checks)
    if kept := save_model(stored, target, keep_previous=True):
        listener.inform(f"The model that was there is kept until the next time, in {kept}")
    return target


def _auc(recordings: LazyRecordings, labels: pl.DataFrame, model: Model) -> float:
    frames = pl.concat(scan_recording(recording, [model], ALERTS_PER_DAY, False).frames for recording in recordings)
    return compare(frames.collect(), labels, "the validation set", "the validation labels")["auc_roc"]
