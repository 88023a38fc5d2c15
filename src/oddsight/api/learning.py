"""The `learn` verb."""

from pathlib import Path
from typing import Unpack

from oddsight.api.options import AnyPath, Paths, ReadingChoices, output_path, path_list, reading_from
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.pipeline import footage
from oddsight.pipeline.models import load_model, new_model, save_model


def learn(
    inputs: Paths,
    output: AnyPath,
    *,
    method: str | None = None,
    model: AnyPath | None = None,
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Path:
    """Learn what is normal from normal footage or tracks, and return the model's folder.

    With `model`, add to what that model knows.
    """
    paths, listener = path_list(inputs), listener or Listener()
    target = output_path(output, paths, folder=True)
    stored = load_model(Path(model)) if model else new_model(method or "density")
    if method not in (None, stored.method):
        raise InputError(f"{model}: its method is {stored.method}, not {method}")
    loaded = footage.load(paths, reading_from(choices), listener, stored.views, stored.normality.cameras())
    stored.normality.learn(loaded.recordings, listener)
    save_model(stored, target)
    return target
