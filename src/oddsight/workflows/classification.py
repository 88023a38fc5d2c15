"""Classifies one clip or picture: a probability for each class, and the boxes of objects."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from oddsight.analysers import crops
from oddsight.analysers.actions import objects
from oddsight.analysers.actions.analyser import ActionAnalyser
from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.actions.predictions import Prediction
from oddsight.analysers.actions.taught import views
from oddsight.analysers.actions.taught.model import Taught
from oddsight.analysers.base import Chunk, Context
from oddsight.detection.motion import MotionGate
from oddsight.formats.examples import NORMAL, SHAPE
from oddsight.formats.video import Video
from oddsight.geometry import boxes
from oddsight.pipeline.frame_stage import FrameStage
from oddsight.pipeline.masking import Mask
from oddsight.pipeline.networks import Networks
from oddsight.workflows import clip_windows

if TYPE_CHECKING:
    from oddsight.core.site import Phrase

Row = dict[str, float | str]
TimedPrediction = tuple[float, Prediction]
"""A prediction, after the time in seconds at which it was made."""
_KINDS_THAT_NEED_MOTION = ("fight", "fall")


@dataclass(frozen=True)
class ClassificationSettings:
    """All chosen by judgement."""

    inference_period_s: float = 1.0
    """How often each recogniser runs on a clip."""
    sequence_s: float = 2.0
    """The shortest length of a row with `per="sequence"`."""
    label_probability: float = 0.5
    """If no class reaches this, the label is `normal`."""
    box_confidence: float = 0.3
    """Less certain boxes are left out."""
    duplicate_box_iou: float = 0.5
    """Of two boxes of a class that overlap by more, only the more certain one is kept."""


CLASSIFICATION = ClassificationSettings()


@dataclass(frozen=True)
class Classification:
    rows: list[Row]
    """One for the whole file, or one for each sequence."""
    best: TimedPrediction | None
    """The strongest prediction of the file's label, for explanations. None if that label is a normal one."""


class FileClassifier:
    """Classifies files by the built-in kinds or by a taught model, and by a site's phrases."""

    def __init__(self, networks: Networks, taught: Taught | None, phrases: tuple[Phrase, ...]) -> None:
        self.networks = networks
        if taught:
            self.config = RecognitionConfig(networks.encoders, built_in=(), phrases=phrases, taught=(taught,))
        else:
            self.config = RecognitionConfig(networks.encoders, phrases=phrases)
        # A taught object detector runs among the recognisers. Any other taught model classifies windows by itself.
        self._clip_model = taught if taught and taught.method != "owlvit" else None
        if taught and taught.objects:
            self._object_detector = taught.objects
        else:
            self._object_detector = objects.ObjectDetector(networks.encoders, ("fire", "firearm"))
        self._side_px = taught.settings.size_px if taught and taught.method == "owlvit" else objects.WHOLE_PX

    @property
    def takes_phrases(self) -> bool:
        return self._clip_model is None

    @property
    def tracks_people(self) -> bool:
        if self._clip_model is None:
            return True
        return self._clip_model.settings.needs_people or self._clip_model.settings.parallel != "off"

    def classify(self, path: Path, per_sequence: bool) -> Classification:
        if self._clip_model is None:
            return _by_recognisers(path, self.config, self.networks, per_sequence)
        return _by_clip_model(path, self._clip_model, self.networks if self.tracks_people else None, per_sequence)

    def boxes(self, picture: Path) -> pl.DataFrame:
        return found_boxes(picture, self._object_detector, self._side_px)


def leading_chances(chances: np.ndarray, is_normal: np.ndarray) -> np.ndarray:
    """A clip's class probabilities, from those of its windows.

    They are the mean of the two consecutive windows that look least normal, or of all if no class is normal.
    """
    if not is_normal.any() or len(chances) < 2:
        return chances.mean(axis=0)
    pairs = (chances[1:] + chances[:-1]) / 2
    return pairs[pairs[:, is_normal].sum(axis=1).argmin()]


def _by_clip_model(path: Path, model: Taught, networks: Networks | None, per_sequence: bool) -> Classification:
    """With `networks`, people are tracked for the model."""
    settings = model.settings.model_copy(update={"sampling": "window"}) if per_sequence else model.settings
    spans, scores = [], []
    for window in clip_windows.windows(path, partial(views.stretches, settings=settings), networks):
        spans.append({"start": window[0].t, "end": window[-1].t})
        scores.append(model.scores_of(window))
    by_window = np.array([one.chances for one in scores])
    overall = leading_chances(by_window, np.isin(model.classes, model.normal))

    if per_sequence:
        rows = [span | _class_row(model.classes, chances) for span, chances in zip(spans, by_window, strict=True)]
    else:
        rows = [_class_row(model.classes, overall)]
    label = model.classes[overall.argmax()]
    if label not in model.anomalous:
        return Classification(rows, None)
    strongest = by_window[:, overall.argmax()].argmax()
    prediction = Prediction(label, overall.max(), scores[strongest].region, spans[strongest]["start"])
    return Classification(rows, (spans[strongest]["end"], prediction))


def _class_row(classes: list[str], chances: np.ndarray) -> Row:
    return {"label": classes[chances.argmax()], **dict(zip(classes, chances.tolist(), strict=True))}


@dataclass(frozen=True)
class _Predictions:
    """What the recognisers said of one file."""

    kinds: list[str]
    timed: list[TimedPrediction]
    duration_s: float


def _predict(path: Path, config: RecognitionConfig, networks: Networks) -> _Predictions:
    """Run the recognisers that a scan uses, but at a steady rate and whatever their cues say."""
    recognisers = config.recognisers(CLASSIFICATION.inference_period_s)
    kinds = [kind.name for recogniser in recognisers for kind in recogniser.kinds]
    is_picture = clip_windows.is_still(path)
    if is_picture:
        recognisers = [one for one in recognisers if one.kinds[0].name not in _KINDS_THAT_NEED_MOTION]
    timed: list[TimedPrediction] = []
    analyser = ActionAnalyser(
        Context(recognition=config), recognisers, lambda t, prediction: timed.append((t, prediction))
    )
    duration_s = 0.0
    if is_picture:
        analyser.update(Chunk(0, [clip_windows.still(path)], is_last=True))
    else:
        with Video(path) as video:
            gate = MotionGate(video.size)
            stage = FrameStage(networks, video.size, [analyser], Mask())
            for frame in video.frames():
                stage.update(gate.update(frame))
                duration_s = frame.t
            stage.take(is_last=True)
    return _Predictions(kinds, timed, duration_s)


def _by_recognisers(path: Path, config: RecognitionConfig, networks: Networks, per_sequence: bool) -> Classification:
    predictions = _predict(path, config, networks)
    whole = _row_between(predictions, 0, predictions.duration_s)
    of_label = [(t, prediction) for t, prediction in predictions.timed if prediction.kind == whole["label"]]
    best = max(of_label, key=lambda pair: pair[1].probability, default=None)
    if not per_sequence:
        return Classification([whole], best)
    count = max(int(predictions.duration_s / CLASSIFICATION.sequence_s), 1)
    edges_s = np.linspace(0, predictions.duration_s, count + 1).tolist()
    rows = [
        {"start": start_s, "end": end_s} | _row_between(predictions, start_s, end_s)
        for start_s, end_s in pairwise(edges_s)
    ]
    return Classification(rows, best)


def _row_between(predictions: _Predictions, start_s: float, end_s: float) -> Row:
    within = [prediction for t, prediction in predictions.timed if start_s <= t <= end_s]
    probabilities = {
        kind: _sustained([one.probability for one in within if one.kind == kind]) for kind in predictions.kinds
    }
    likeliest = max(probabilities, key=probabilities.__getitem__)
    label = likeliest if probabilities[likeliest] >= CLASSIFICATION.label_probability else NORMAL
    return {"label": label, **probabilities}


def _sustained(probabilities: list[float]) -> float:
    """The highest mean of two in a row, so that a single stray prediction counts for half."""
    if len(probabilities) < 2:
        return float(max(probabilities, default=0.0))
    return float(np.convolve(probabilities, [0.5, 0.5], "valid").max())


def found_boxes(path: Path, detector: objects.ObjectDetector, side_px: int) -> pl.DataFrame:
    """The objects in one picture after non-maximum suppression, as centres and sizes in shares of the picture."""
    tracked = clip_windows.still(path)
    cells = detector.cells(tracked, crops.whole(tracked.frame.size), side_px)
    shares = cells.boxes / boxes.both_corners(tracked.frame.size)
    rows = []
    for name in detector.names:
        kept: list[int] = []
        for cell in np.argsort(-cells.chances[name]).tolist():
            confidence = float(cells.chances[name][cell])
            if confidence < CLASSIFICATION.box_confidence:
                break
            if not (boxes.iou(shares[[cell]], shares[kept]) > CLASSIFICATION.duplicate_box_iou).any():
                kept.append(cell)
                rows.append((name, confidence, *boxes.centres(shares[cell]), *boxes.sizes(shares[cell])))
    schema = {"label": pl.String, "confidence": pl.Float64} | dict.fromkeys(SHAPE, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")
