"""The analyser of fights, fires, firearms, falls, phrases and taught classes."""

from collections.abc import Callable
from dataclasses import replace

from oddsight.analysers.actions.confirmation import Cusum
from oddsight.analysers.actions.predictions import Kind, Prediction
from oddsight.analysers.actions.scheduling import Recogniser
from oddsight.analysers.actions.settings import CONFIRMATION
from oddsight.analysers.actions.usual_view import UsualView
from oddsight.analysers.base import Analyser, Chunk, Context
from oddsight.analysers.frames import FrameBuffer
from oddsight.analysers.involvement import tracks_in
from oddsight.core.findings import RULE_SCORE
from oddsight.core.observations import ACTIONS, Observation


class ActionAnalyser(Analyser):
    uses_frames = True

    def __init__(
        self,
        context: Context,
        recognisers: list[Recogniser] | None = None,
        on_prediction: Callable[[float, Prediction], None] | None = None,
    ) -> None:
        """`recognisers` replace those of the context. `on_prediction` gets every prediction, with its time."""
        super().__init__(context)
        config = context.recognition
        self._recognisers = config.recognisers() if config and recognisers is None else recognisers or []
        self._on_prediction = on_prediction
        self._usual = UsualView()
        self._recent = FrameBuffer(max(config.span_s if config else 0, CONFIRMATION.buffer_s))

    @classmethod
    def applies(cls, context: Context) -> bool:
        return bool(context.recognition)

    @classmethod
    def prepare(cls, context: Context) -> None:
        if context.recognition:
            context.recognition.prepare()

    def update(self, chunk: Chunk) -> list[Observation]:
        observations = []
        for tracked in chunk.frames:
            self._recent.add(tracked)
            self._usual.add(tracked)
            if not tracked.is_late:
                observations += self._recognise(tracked.t, ending=False)
        if chunk.is_last and len(self._recent):
            observations += self._recognise(chunk.until_s, ending=True)
        return observations

    def _recognise(self, until_s: float, ending: bool) -> list[Observation]:
        observations, t = [], self._recent.now.t
        for recogniser in self._recognisers:
            scheduler = recogniser.scheduler
            scheduler.confirmations.expire(t, self._recent.step_s)
            for prediction in recogniser.update(self._recent, ending):
                scheduler.ran_s = t
                if self._on_prediction:
                    self._on_prediction(t, prediction)
                kind = next(kind for kind in recogniser.kinds if kind.name == prediction.kind)
                if kind.is_critical and self._usual.shows_nothing_new(
                    self._recent.now, prediction.box, prediction.since_s
                ):
                    prediction = replace(prediction, verified=False)
                tracks = self._tracks_of(kind, prediction)
                if cusum := scheduler.confirmations.update(kind, prediction, tracks, t):
                    observations += _observations(cusum, until_s)
            for cusum in scheduler.confirmations.passing_at_end() if ending else ():
                observations += _observations(cusum, until_s)
        return observations

    def _tracks_of(self, kind: Kind, prediction: Prediction) -> list[int]:
        """Those in its box. The tracker may have lost them in a struggle, so else those who were there before."""
        if prediction.person is not None:
            return [] if prediction.track is None else [prediction.track]
        if not kind.of_people:
            return []
        now = self._recent.now
        before = self._recent.last(now.t - prediction.since_s)[0]
        return (tracks_in(prediction.box, now.people) or tracks_in(prediction.box, before.people))[: kind.most_people]


def _observations(cusum: Cusum, end_s: float) -> list[Observation]:
    """One for each of its people, or one with no track."""
    kind, prediction = cusum.kind, cusum.latest
    if prediction.drop_heights:
        measured, usual, unit = prediction.drop_heights, 0.0, "body heights"
    else:
        measured, usual, unit = prediction.probability, 0.5, "probability"
    x1, y1, x2, y2 = prediction.box.tolist()
    observation = Observation(
        source=ACTIONS,
        kind=kind.name,
        start=cusum.since_s,
        end=end_s,
        score=RULE_SCORE * prediction.probability,
        of_people=kind.of_people,
        region=(x1, y1, x2, y2),
        signal=kind.signal,
        subject=kind.subject,
        measured=measured,
        usual=usual,
        unit=unit,
        rank=kind.rank,
    )
    return [replace(observation, track=track) for track in cusum.people] or [observation]
