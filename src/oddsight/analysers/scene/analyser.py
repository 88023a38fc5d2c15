"""The scene analyser: objects that come and go, people down, smoke and blasts, collisions, and the flow of motion."""

from oddsight.analysers.base import PICTURES, Analyser, Chunk, Context, Memory
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.questions import PictureClassifier
from oddsight.analysers.scene.background import Background
from oddsight.analysers.scene.collisions import CollisionFinder
from oddsight.analysers.scene.flow_field import FlowField
from oddsight.analysers.scene.object_changes import ObjectChanges
from oddsight.analysers.scene.people_down import PeopleDown
from oddsight.analysers.scene.recent_view import RecentView
from oddsight.analysers.scene.smoke import SmokeFinder
from oddsight.analysers.scene.surges import Surges
from oddsight.core.findings import OBJECT_KINDS
from oddsight.core.observations import Observation

_BACKGROUNDS = f"background{PICTURES}"


class SceneAnalyser(Analyser):
    """Without recognition it only notices changes, for the sake of protected zones."""

    uses_frames = True

    def __init__(self, context: Context, classifier: PictureClassifier | None = None) -> None:
        """`classifier` replaces that of the context."""
        super().__init__(context)
        config, size = context.recognition, context.recording.clips[0].size
        assert size, "frames have a size"
        kinds = self._kinds = set(config.built_in if config else ())
        classifier = classifier or (PictureClassifier(config.encoders) if config else None)
        self._background, self._recent = Background(size), RecentView(size)
        self._objects = ObjectChanges(self._background, classifier if kinds & set(OBJECT_KINDS) else None)
        self._down = PeopleDown(classifier) if classifier and "fall" in kinds else None
        self._flow = FlowField() if config else None
        self._surges = Surges() if config else None
        self._finders: list[SmokeFinder | CollisionFinder] = []
        if classifier and kinds & {"smoke", "fire"}:
            self._finders.append(SmokeFinder(classifier))
        if classifier and "collision" in kinds:
            self._finders.append(CollisionFinder(classifier))
        self._last: TrackedFrame | None = None

    @classmethod
    def applies(cls, context: Context) -> bool:
        return bool(context.recognition) or context.guards_objects

    @classmethod
    def prepare(cls, context: Context) -> None:
        if context.recognition and set(context.recognition.built_in) - {"fight", "firearm"}:
            PictureClassifier(context.recognition.encoders).prepare()

    def update(self, chunk: Chunk) -> list[Observation]:
        observations = []
        for now in chunk.frames:
            self._last = now
            self._recent.add(now)
            if now.is_late:
                continue
            for finder in self._finders:
                observations += [one for one in finder.update(now, self._recent) if one.kind in self._kinds]
            observations += self._flow.update(now) if self._flow else []
            observations += self._surges.update(now) if self._surges and len(now.people.ids) else []
            if self._background.is_due(now):
                changes = self._background.update(now)
                observations += self._down.update(now, changes) if self._down else []
                observations += self._objects.update(now, changes)
        if chunk.is_last and self._last:
            observations += self._objects.finish(self._last)
        return observations

    def memory(self) -> Memory:
        flow = {"flow": self._flow.totals.copy()} if self._flow else {}
        return flow | {_BACKGROUNDS: self._background.pictures()}

    def recall(self, memory: Memory) -> None:
        if _BACKGROUNDS in memory:
            self._background.restore(memory[_BACKGROUNDS])
        if self._flow and "flow" in memory:
            self._flow.totals = memory["flow"].copy()
