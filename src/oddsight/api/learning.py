"""The `learn` verb."""

from functools import partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.api.options import AnyPath, Paths, ReadingChoices, checked_seed, opened_reading, output_path, path_list
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import ALERTS_PER_DAY
from oddsight.formats.shelf import Opened
from oddsight.normality import Model, Validation
from oddsight.pipeline import footage
from oddsight.pipeline.models import load_model, new_model, save_model


def learn(
    inputs: Paths,
    output: AnyPath,
    *,
    method: str | None = None,
    model: AnyPath | None = None,
    settings: dict[str, Any] | None = None,
    seed: int = 0,
    validation: Paths | None = None,
    validation_labels: AnyPath | None = None,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Path:
    """Learn what is normal from normal footage or tracks, and return the model's folder.

    With `model`, add to what that model knows. docs/methods.md lists each method's `settings`, and what it does
    with a `validation` set.
    """
    paths, listener = path_list(inputs), listener or Listener()
    target = output_path(output, paths, folder=True)
    checked_seed(seed)
    if validation_labels and not validation:
        raise InputError("--validation-labels needs --validation")
    stored = (
        load_model(Path(model), settings or {}, method)
        if model
        else new_model(method or "density", settings or {}, seed)
    )
    if method not in (None, stored.method):
        raise InputError(f"{model}: its method is {stored.method}, not {method}")
    with opened_reading(choices) as reading:
        loaded = footage.load(paths, reading, listener, stored.known)
        checks, stored.known = None, loaded.known
        if validation:
            others = Opened(footage.load(path_list(validation), reading, listener, loaded.known).shelved)
            checks = Validation(others, None)
            if validation_labels:
                from oddsight.evaluation.protocols import read_labels

                labels = read_labels(Path(validation_labels), reading.tables)
                checks = Validation(others, partial(_auc, others, labels), labels)
        stored.normality.learn(Opened(loaded.shelved), listener, checks)
    save_model(stored, target)
    return target


def _auc(recordings: Opened, labels: pl.DataFrame, model: Model) -> float:
    from oddsight.evaluation.protocols import compare
    from oddsight.pipeline.scanning import scan_recording

    frames = pl.concat(scan_recording(recording, [model], ALERTS_PER_DAY, False).frames for recording in recordings)
    return compare(frames.collect(), labels, "the validation set", "the validation labels")["auc_roc"]
