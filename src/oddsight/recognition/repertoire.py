"""All that one camera is to recognise: built-in kinds, phrases from the site file, and taught models."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from oddsight.core.findings import RECOGNISED
from oddsight.core.frame import Frame
from oddsight.networks.recognisers import Encoders
from oddsight.recognition import actions, clip_judges, falls, fire, objects, reel
from oddsight.recognition.looks import Kind, Spotter
from oddsight.recognition.recogniser import Recogniser

if TYPE_CHECKING:
    from oddsight.core.site import Phrase, Site
    from oddsight.recognition.taught.model import Taught

_PHRASE_RANK = 1000
_CLIP_JUDGES = {"fight": clip_judges.fight_judge, "fire": clip_judges.fire_judge, "fall": clip_judges.lying_judge}


@dataclass(frozen=True)
class Repertoire:
    encoders: Encoders
    built_in: tuple[str, ...] = RECOGNISED
    phrases: tuple["Phrase", ...] = ()
    taught: tuple["Taught", ...] = ()

    def __bool__(self) -> bool:
        return bool(self.built_in or self.phrases or self.taught)

    @property
    def fingerprint(self) -> str:
        models = [(model.network.fingerprint, model.settings) for model in self.taught]
        return repr((self.encoders.device, self.built_in, self.phrases, models))

    @property
    def span_s(self) -> float:
        return max((model.settings.span_s for model in self.taught), default=0.0)

    def under(self, site: "Site", camera: str | None) -> Self:
        built_in, phrases = site.recognition(camera)
        return replace(self, built_in=tuple(built_in), phrases=tuple(phrases))

    def prepare(self) -> None:
        """Fetch, convert and load everything now. A live camera cannot wait for that at its first look."""
        blank = [reel.Moment(Frame.of_picture(np.zeros((96, 96, 3), np.uint8)))]
        for model in self.taught:
            if model.method != "owlvit":
                model.verdict(blank)
        for spotter in self.spotters(steady_s=0):
            Recogniser([spotter]).update(blank[0])
        for kind in (*self.built_in, *(phrase.name for phrase in self.phrases)):
            if isinstance(judge := self.judge_of(kind), clip_judges.ClipJudge):
                judge.log_odds(blank, reel.whole((96, 96)))

    def judge_of(self, kind: str) -> "clip_judges.ClipJudge | objects.ObjectJudge | Taught":
        for phrase in self.phrases:
            if phrase.name == kind and phrase.action:
                return clip_judges.phrase_judge(self.encoders, phrase.text)
            if phrase.name == kind:
                return objects.ObjectJudge(self.encoders, (kind,), texts={kind: phrase.text})
        for model in self.taught:
            if kind in model.learned and kind not in self.built_in:
                return model.objects if model.objects and model.method == "owlvit" else model
        if kind == objects.FIREARM.name:
            return objects.ObjectJudge(self.encoders, (kind,))
        return _CLIP_JUDGES[kind](self.encoders)

    def spotters(self, steady_s: float | None = None) -> list[Spotter]:
        """With `steady_s` they ignore the cheap cues, and look that often."""
        spotters: list[Spotter] = []

        def add_action(kind: Kind, judge: clip_judges.ClipJudge) -> None:
            looks = partial(actions.judged_where_busiest, kind, judge)
            spotters.append(
                actions.ActionSpotter([kind], looks, actions.SPAN_S, steady_s, needs_two=kind is actions.FIGHT)
            )

        if "fire" in self.built_in:
            spotters.append(fire.FireSpotter(clip_judges.fire_judge(self.encoders), steady_s))
        if "firearm" in self.built_in:
            judge = objects.ObjectJudge(self.encoders, ("firearm",))
            spotters.append(objects.ObjectSpotter([objects.FIREARM], judge, steady_s))
        if "fight" in self.built_in:
            add_action(actions.FIGHT, clip_judges.fight_judge(self.encoders))
        if "fall" in self.built_in:
            spotters.append(falls.FallSpotter(clip_judges.lying_judge(self.encoders)))
        things = {}
        for rank, phrase in enumerate(self.phrases, start=_PHRASE_RANK):
            kind = Kind(phrase.name, phrase.text, of_people=phrase.action, rank=rank)
            if phrase.action:
                add_action(kind, clip_judges.phrase_judge(self.encoders, phrase.text))
            else:
                things[kind] = phrase.text
        if things:
            texts = {kind.name: text for kind, text in things.items()}
            judge = objects.ObjectJudge(self.encoders, tuple(texts), texts=texts)
            spotters.append(objects.ObjectSpotter(list(things), judge, steady_s))
        for model in self.taught:
            kinds = model.kinds(sum(len(spotter.kinds) for spotter in spotters))
            if model.objects and model.method == "owlvit":
                spotters.append(objects.ObjectSpotter(kinds, model.objects, steady_s))
            else:
                spotters.append(actions.ActionSpotter(kinds, model.looks, model.settings.span_s, steady_s))
        return spotters
