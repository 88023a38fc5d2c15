"""One camera's glances through the tracker and recognition, for files and live streams alike."""

from dataclasses import dataclass, field

import numpy as np

from oddsight.core.frame import Size
from oddsight.networks.detectors import Detector
from oddsight.networks.pose_estimators import PoseEstimator
from oddsight.networks.recognisers import Encoders
from oddsight.perception.motion import Glance, Skipped
from oddsight.perception.tracker import Tracker
from oddsight.recognition.recogniser import Recogniser
from oddsight.recognition.reel import Moment
from oddsight.recognition.repertoire import Repertoire


@dataclass(frozen=True)
class Perceiver:
    tracker: Tracker
    recogniser: Recogniser | None

    def update(self, item: Glance | Skipped) -> None:
        self.tracker.update(item)
        if self.recogniser and isinstance(item, Glance) and self.recogniser.wants(t := item.frame.t):
            self.recogniser.update(Moment(item.frame, self.tracker.people(t), item.moving, item.grey))


@dataclass(frozen=True)
class Networks:
    detector: Detector
    pose: PoseEstimator | None = None
    encoders: Encoders = field(default_factory=Encoders)

    @property
    def fingerprint(self) -> str:
        detector, pose = self.detector.network, self.pose and self.pose.network
        return f"{detector.fingerprint} {pose and pose.fingerprint} {detector.device}"

    def prepare(self) -> None:
        """Load now, and run once, what would otherwise hold up the first person who comes."""
        self.detector.open_view().detect(np.zeros((360, 640, 3), np.uint8), np.empty((0, 4)), (896, 512))
        if self.pose:
            network = self.pose.open()
            network.joints(np.zeros((1, *network.size[::-1], 3), np.uint8))

    def release(self) -> None:
        """Free the compiled networks, which are most of a scan's memory. They load again when needed."""
        self.encoders.release()
        self.detector.network.release()
        if self.pose:
            self.pose.network.release()

    def tracker(self, size: Size) -> Tracker:
        return Tracker(size, self.detector.open_view, self.pose.open if self.pose else None)

    def perceiver(self, size: Size, repertoire: Repertoire | None) -> Perceiver:
        return Perceiver(
            self.tracker(size), Recogniser(repertoire.spotters(), repertoire.span_s) if repertoire else None
        )
