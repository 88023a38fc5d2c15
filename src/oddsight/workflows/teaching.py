"""Folders of examples to a taught recogniser, with its predictions for the examples that were held out."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddsight.analysers import crops
from oddsight.analysers.actions import objects
from oddsight.analysers.actions.taught import learners, views
from oddsight.analysers.actions.taught.model import softmax
from oddsight.analysers.actions.taught.settings import TEACHING, Teaching
from oddsight.core.errors import InputError, SettingError
from oddsight.core.listener import Listener
from oddsight.formats import examples
from oddsight.formats.cache import CacheEntry
from oddsight.networks import runtime
from oddsight.pipeline.networks import Networks
from oddsight.pipeline.video_cache import file_key, source_digest
from oddsight.workflows import clip_windows
from oddsight.workflows.classification import leading_chances
lazy from oddsight.analysers.actions.taught import fine_tuning

_MOST_CLASSES = 200
_FEATURE_SETTINGS = {"frames", "size_px", "span_s", "sampling", "crop", "input", "background", "augment"}
"""The settings that change the features."""
_ABNORMAL = "abnormal"


@dataclass(frozen=True)
class TeachingResult:
    facts: dict[str, Any]
    arrays: dict[str, np.ndarray]
    held_out: list[Path]
    truth: pl.DataFrame
    """Their labels or boxes."""
    found: pl.DataFrame | None = None
    """The predictions for them, if they are known already."""


def _held_out(files: list[Path]) -> np.ndarray:
    return TEACHING.holdout.held_out(np.arange(len(files)))


def _cached_features(
    files: list[Path], recipe: str, features_of: Callable[[Path], np.ndarray], title: str, listener: Listener
) -> list[Path]:
    """For each file, where its features lie in the cache. `recipe` names all else that they depend on."""

    def save(file: Path, folder: Path) -> None:
        np.save(folder / "features.npy", features_of(file).astype(np.float16))

    paths = []
    with listener.task(title, len(files)) as report:
        for file in files:
            entry = CacheEntry("features", f"{file_key(file)} {recipe} {source_digest()}")
            paths.append(entry.get(partial(save, file)) / "features.npy")
            report(len(paths))
    return paths


def _checked_classes(folder: Path, settings: Teaching) -> tuple[dict[str, list[Path]], Teaching]:
    classes = examples.class_folders(folder)
    for files in classes.values():
        if len(files) < 2:
            raise InputError(f"{files[0].parent}: this class has one clip; it needs one to learn and one to check")
    if not 2 <= len(classes) <= _MOST_CLASSES or {"file", "label", "start", "end"} & set(classes):
        raise InputError(f"{folder}: it needs 2 to {_MOST_CLASSES} classes, none named file, label, start or end")
    normal = settings.normal_among(list(classes))
    if not settings.binary:
        return classes, settings
    if not 0 < len(normal) < len(classes):
        raise SettingError("--set binary: name the normal classes, but not all, as in --set normal=walking+sitting")
    binary: dict[str, list[Path]] = {_ABNORMAL: [], examples.NORMAL: []}
    for name, files in classes.items():
        binary[examples.NORMAL if name in normal else _ABNORMAL] += files
    return binary, settings.model_copy(update={"normal": [], "priority": []})


def teach_clips(
    folder: Path, method: str, settings: Teaching, seed: int, networks: Networks, listener: Listener
) -> TeachingResult:
    classes, settings = _checked_classes(folder, settings)
    names = list(classes)
    files = [file for own in classes.values() for file in own]
    clip_windows.require_readable(files)
    labels = np.repeat(np.arange(len(names)), [len(own) for own in classes.values()])
    is_held_out = np.concatenate([_held_out(own) for own in classes.values()])
    learner: learners.Learner
    if method == "xclip":
        learner = learners.LinearLearner(networks.encoders)
    else:
        learner = learners.NetworkLearner(method, settings, len(names), seed, networks.encoders.device)

    pretrained = runtime.fingerprint(settings.weights or settings.backbone or method)
    recipe = f"{method} {pretrained} {settings.model_dump(include=_FEATURE_SETTINGS)} {networks.fingerprint}"
    features_of = partial(_clip_features, folder=folder, learner=learner, settings=settings, networks=networks)
    features = _cached_features(files, recipe, features_of, "Reading the clips", listener)

    training_features = [features[clip] for clip in np.flatnonzero(~is_held_out)]
    _fit(learner, training_features, labels[~is_held_out], settings.balance, listener)
    held_out = np.flatnonzero(is_held_out).tolist()
    is_normal = np.isin(names, settings.normal_among(names))
    chances = np.array([_clip_chances(learner, features[clip], settings, is_normal) for clip in held_out])
    truth = pl.DataFrame({"file": [str(clip) for clip in held_out], "label": np.array(names)[labels[held_out]]})
    found = truth.with_columns(label=np.array(names)[chances.argmax(axis=1)])
    found = found.hstack(pl.DataFrame(chances, names, orient="row"))

    if learner.is_quick:  # The model that is kept learns from every clip.
        _fit(learner, features, labels, settings.balance, listener)
    facts = _facts(method, settings, names, seed) | learner.facts
    return TeachingResult(facts, learner.arrays(), [files[clip] for clip in held_out], truth, found)


def _plain_copies(settings: Teaching) -> int:
    """How many views of each window are taken before augmentation."""
    return 2 if settings.crop == "motion" else 1


def _clip_features(
    path: Path, folder: Path, learner: learners.Learner, settings: Teaching, networks: Networks
) -> np.ndarray:
    """Of shape (windows, copies, ...). The plain copies come first, and then the augmented ones."""

    def some_stretches(duration_s: float) -> list[tuple[float, float]]:
        stretches = views.stretches(duration_s, settings)
        return stretches[:: math.ceil(len(stretches) / TEACHING.most_windows)]

    random = np.random.default_rng(zlib.crc32(bytes(path.relative_to(folder))))
    features = []
    for window in clip_windows.windows(path, some_stretches, networks if settings.needs_people else None):
        regions = views.regions(window, settings.crop)
        regions = [regions[min(copy, len(regions) - 1)] for copy in range(_plain_copies(settings))]
        plain = [views.shown(window, region, settings, networks.encoders) for region in regions]
        augmented = [views.augmented(plain[copy % len(plain)], copy + 1, random) for copy in range(settings.augment)]
        features.append([learner.features(rgb) for rgb in plain + augmented])
    return np.array(features)


def _fit(
    learner: learners.Learner, features: list[Path], labels: np.ndarray, balance: bool, listener: Listener
) -> None:
    """Each copy of each window is an example. Every clip weighs the same, or with `balance`, every class."""
    places = []
    for clip, path in enumerate(features):
        windows_and_copies = np.load(path, "r").shape[:2]
        places += [(clip, place) for place in np.ndindex(windows_and_copies)]
    clips = np.array([clip for clip, _ in places])
    weights = 1 / np.bincount(clips)[clips]
    if balance:
        weights /= np.bincount(labels)[labels[clips]]

    def read(index: int) -> np.ndarray:
        clip, place = places[index]
        return np.array(np.load(features[clip], "r")[place])

    def fetch(batch: np.ndarray) -> np.ndarray:
        return np.stack([read(index) for index in batch])

    learner.fit(fetch, labels[clips], weights.astype(np.float32), listener)


def _clip_chances(learner: learners.Learner, path: Path, settings: Teaching, is_normal: np.ndarray) -> np.ndarray:
    features = np.load(path)
    logits = np.mean([learner.logits(features[:, copy]) for copy in range(_plain_copies(settings))], axis=0)
    return leading_chances(softmax(logits), is_normal)


def teach_objects(
    folder: Path, settings: Teaching, seed: int, networks: Networks, listener: Listener
) -> TeachingResult:
    files, table = examples.read_boxed_pictures(folder)
    if len(files) < 2:
        raise InputError(f"{folder}: it has one picture; it needs one to learn and one to check")
    clip_windows.require_readable(files)
    names = sorted(set(table["label"]))
    is_held_out = _held_out(files)
    training = [files[index] for index in np.flatnonzero(~is_held_out)]
    held_out = [files[index] for index in np.flatnonzero(is_held_out)]
    tokens_of = partial(_picture_tokens, size_px=settings.size_px, networks=networks)
    tokens = _cached_features(training, f"owlvit {settings.size_px}", tokens_of, "Reading the pictures", listener)
    by_file = table.partition_by("file", as_dict=True)

    def example(index: int) -> fine_tuning.Example:
        rows = by_file.get((str(training[index]),), table.clear())
        shapes = rows.select(examples.SHAPE).to_numpy().astype(np.float32)
        return np.load(tokens[index]), shapes, np.searchsorted(names, rows["label"].to_list()).astype(int)

    arrays = fine_tuning.tuned(names, example, len(training), settings.steps, seed, listener)
    truth = table.filter(pl.col("file").is_in([str(file) for file in held_out]))
    return TeachingResult(_facts("owlvit", settings, names, seed), arrays, held_out, truth)


def _picture_tokens(path: Path, size_px: int, networks: Networks) -> np.ndarray:
    tracked = clip_windows.still(path)
    rgb = objects.shown(tracked, crops.whole(tracked.frame.size), size_px)
    tokens = networks.encoders.objects.loaded.parts["encoder"](rgb)[0]
    return tokens.reshape(rgb.shape[1] // objects.CELL_PX, rgb.shape[2] // objects.CELL_PX, -1)


def _facts(method: str, settings: Teaching, names: list[str], seed: int) -> dict[str, Any]:
    # The checkpoint's folder is left out. The detector's is kept, since the model needs it in use.
    paths = {
        "weights": Path(settings.weights).name,
        "objects": settings.objects and str(Path(settings.objects).absolute()),
    }
    return {"method": method, "classes": names, "seed": seed, "settings": settings.model_dump() | paths}
