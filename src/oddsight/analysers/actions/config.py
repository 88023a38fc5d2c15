"""All that one camera is to recognise: built-in kinds, phrases from the site file, and taught models."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions import activities, clip_classifiers, falls, fire, objects
from oddsight.analysers.actions.analyser import ActionAnalyser
from oddsight.analysers.actions.predictions import Kind
from oddsight.analysers.actions.scheduling import Recogniser
from oddsight.analysers.actions.settings import ACTIVITIES
from oddsight.analysers.base import Chunk, Context
from oddsight.analysers.frames import TrackedFrame
from oddsight.analysers.questions import PictureClassifier
from oddsight.core.findings import RECOGNISED, SELECTABLE_KINDS
from oddsight.core.frame import Frame
from oddsight.networks.recognisers import Encoders

if TYPE_CHECKING:
    from oddsight.analysers.actions.taught.model import Taught
    from oddsight.core.site import Phrase, Site

_PHRASE_RANK = 1000
_CLIP_CLASSIFIERS = {
    "fight": clip_classifiers.fight_classifier,
    "fire": clip_classifiers.fire_classifier,
    "fall": clip_classifiers.lying_classifier,
}


@dataclass(frozen=True)
class RecognitionConfig:
    encoders: Encoders
    built_in: tuple[str, ...] = SELECTABLE_KINDS
    phrases: tuple[Phrase, ...] = ()
    taught: tuple[Taught, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.built_in or self.phrases or self.taught)

    @property
    def fingerprint(self) -> str:
        models = [(model.network.fingerprint, model.settings) for model in self.taught]
        return repr((self.encoders.device, self.built_in, self.phrases, models))

    @property
    def span_s(self) -> float:
        return max((model.settings.span_s for model in self.taught), default=0.0)

    def under(self, site: Site, camera: str | None) -> Self:
        built_in, phrases = site.recognition(camera)
        return replace(self, built_in=tuple(built_in), phrases=tuple(phrases))

    def prepare(self) -> None:
        """Fetch, convert and load everything now. A live camera cannot wait for that when it first needs them."""
        blank = [TrackedFrame(Frame.of_picture(np.zeros((96, 96, 3), np.uint8)))]
        for model in self.taught:
            if model.method != "owlvit":
                model.scores_of(blank)
        ActionAnalyser(Context(), self.recognisers(steady_s=0)).update(Chunk(0, blank))
        for kind in (*(one for one in self.built_in if one in RECOGNISED), *(phrase.name for phrase in self.phrases)):
            if isinstance(classifier := self.network_for(kind), clip_classifiers.ClipClassifier):
                classifier.log_odds(blank, crops.whole((96, 96)))
        if "fight" in self.built_in:
            self._count_people(blank[0], crops.whole((96, 96)))

    def _count_people(self, tracked: TrackedFrame, region: np.ndarray) -> int:
        return objects.count_people(objects.ObjectDetector(self.encoders, ("firearm",)), tracked, region)

    def network_for(self, kind: str) -> clip_classifiers.ClipClassifier | objects.ObjectDetector | Taught:
        for phrase in self.phrases:
            if phrase.name == kind and phrase.action:
                return clip_classifiers.phrase_classifier(self.encoders, phrase.text)
            if phrase.name == kind:
                return objects.ObjectDetector(self.encoders, (kind,), texts={kind: phrase.text})
        for model in self.taught:
            if kind in model.learned and not (kind in self.built_in and kind in RECOGNISED):
                return model.objects if model.objects and model.method == "owlvit" else model
        if kind == objects.FIREARM.name:
            return objects.ObjectDetector(self.encoders, (kind,))
        return _CLIP_CLASSIFIERS[kind](self.encoders)

    def recognisers(self, steady_s: float | None = None) -> list[Recogniser]:
        """With `steady_s` they ignore the cheap cues, and run that often."""
        recognisers: list[Recogniser] = []

        def add_action(kind: Kind, classifier: activities.WindowClassifier) -> None:
            counter = self._count_people if kind is activities.FIGHT else None
            recognisers.append(
                activities.ActivityRecogniser([kind], classifier, ACTIVITIES.span_s, steady_s, count_people=counter)
            )

        if "fire" in self.built_in:
            recognisers.append(fire.FireRecogniser(clip_classifiers.fire_classifier(self.encoders), steady_s))
        if "firearm" in self.built_in:
            classifier = objects.ObjectDetector(self.encoders, ("firearm",))
            recognisers.append(objects.ObjectRecogniser([objects.FIREARM], classifier, steady_s))
        if "fight" in self.built_in:
            add_action(
                activities.FIGHT,
                partial(activities.classify_fight, clip_classifiers.fight_classifier(self.encoders), steady_s is None),
            )
        if "fall" in self.built_in:
            lying = clip_classifiers.lying_classifier(self.encoders)
            recognisers.append(falls.FallRecogniser(lying, PictureClassifier(self.encoders)))
        things = {}
        for rank, phrase in enumerate(self.phrases, start=_PHRASE_RANK):
            kind = Kind(phrase.name, phrase.text, of_people=phrase.action, rank=rank)
            if phrase.action:
                by_phrase = clip_classifiers.phrase_classifier(self.encoders, phrase.text)
                add_action(kind, partial(activities.classify_busiest_region, kind, by_phrase))
            else:
                things[kind] = phrase.text
        if things:
            texts = {kind.name: text for kind, text in things.items()}
            classifier = objects.ObjectDetector(self.encoders, tuple(texts), texts=texts)
            recognisers.append(objects.ObjectRecogniser(list(things), classifier, steady_s))
        for model in self.taught:
            kinds = model.kinds(sum(len(recogniser.kinds) for recogniser in recognisers))
            if model.objects and model.method == "owlvit":
                recognisers.append(objects.ObjectRecogniser(kinds, model.objects, steady_s))
            else:
                recognisers.append(
                    activities.ActivityRecogniser(kinds, model.predictions, model.settings.span_s, steady_s)
                )
        return recognisers
