"""Runs a recogniser again on the frames of one of its predictions, to see what led to it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions import attribution
from oddsight.analysers.actions.clip_classifiers import ClipClassifier
from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.actions.settings import ACTIVITIES
from oddsight.analysers.actions.taught.model import Taught
from oddsight.analysers.frames import FrameBuffer, TrackedFrame, Window
from oddsight.core.settings import Explanation
from oddsight.formats.video_files import open_video
from oddsight.pipeline.networks import Networks
from oddsight.workflows import clip_windows

_STILL_KINDS = ("fire", "fall")


@dataclass(frozen=True)
class Explained:
    window: Window
    region: np.ndarray
    maps: np.ndarray
    """Over `region`, for each frame of the window."""
    filters: np.ndarray


def explain(
    path: Path,
    t: float,
    kind: str,
    box: np.ndarray,
    how: Explanation,
    config: RecognitionConfig,
    networks: Networks,
    fps: float | None = None,
) -> Explained:
    """`t` is when the prediction was made, and `box` what it found."""
    classifier = config.network_for(kind)
    span_s = classifier.settings.span_s if isinstance(classifier, Taught) else ACTIVITIES.span_s
    if clip_windows.is_still(path) or (isinstance(classifier, Taught) and classifier.settings.needs_people):
        window = next(clip_windows.windows(path, lambda _: [(max(t - span_s, 0), t)], networks, fps))
    else:
        recent = FrameBuffer(span_s)
        with open_video(path, fps) as video:
            for frame in video.frames_between(t - span_s, t + 1e-3):
                if recent.wants(frame.t):
                    recent.add(TrackedFrame(frame))
        window = recent.last(span_s)
    if isinstance(classifier, Taught) or (isinstance(classifier, ClipClassifier) and kind not in _STILL_KINDS):
        probe = attribution.probe(classifier, kind, window, box)
        maps = probe.maps(how)
        maps = maps[np.linspace(0, len(maps) - 1, len(window)).round().astype(int)]
    else:
        window = crops.evenly(window[::-1], min(len(window), 4))[::-1]
        probes = [attribution.probe(classifier, kind, [tracked], box) for tracked in window]
        probe, maps = probes[0], np.concatenate([one.maps(how) for one in probes])
    return Explained(window, probe.region, maps, probe.filters())
