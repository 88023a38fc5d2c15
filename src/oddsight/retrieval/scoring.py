"""How well each sighting matches some words, or another sighting."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from oddsight.networks.recognisers import Encoders
from oddsight.retrieval.colours import COLOURS
from oddsight.retrieval.descriptors import SEMANTIC_GAIN
from oddsight.retrieval.encoders import text_vector
from oddsight.retrieval.index import Index
from oddsight.retrieval.metric import PROJECTED_GAIN
from oddsight.retrieval.products import SCALE, products
from oddsight.retrieval.settings import SEARCH

_OTHER_NAMES = {"gray": "grey", "silver": "grey", "violet": "purple", "navy": "blue"}
_PERSON = re.compile(r"\b(person|people|someone|somebody|m[ae]n|wom[ae]n|child|boy|girl|wearing|dressed)\b")
_PARTS = {
    0: "top|shirt|t-shirt|tshirt|jacket|coat|hoodie|sweater|jumper|sweatshirt|blouse|vest|dress|suit|"
    "uniform|car|van|bus|truck|lorry",
    1: "trousers|pants|jeans|shorts|skirt|leggings|bottoms?",
}
"""What a colour may be said of, by the part of a crop that shows it. A hat or a bag is left to SigLIP."""
_COLOUR = "|".join((*COLOURS, *_OTHER_NAMES))
_LEAST_SHARE = 0.05


@dataclass(frozen=True)
class Words:
    vector: np.ndarray
    colours: tuple[tuple[int, int], ...]
    """Each is a part of the crop, and a colour that it is to have."""


def named_colours(text: str) -> tuple[tuple[int, int], ...]:
    patterns = [
        (part, rf"\b({_COLOUR})\b(?: (?!and\b|with\b|{_COLOUR})[\w-]+)?? (?:{things})\b")
        for part, things in _PARTS.items()
    ]
    patterns.append((0, rf"\b(?:in|wearing) ({_COLOUR})(?:$|,| and| with)"))
    found = ((part, name) for part, pattern in patterns for name in re.findall(pattern, text))
    return tuple(dict.fromkeys((part, COLOURS.index(_OTHER_NAMES.get(name, name))) for part, name in found))


@lru_cache(256)
def words_of(text: str, encoders: Encoders) -> Words:
    text = " ".join(text.lower().split()).rstrip(".")
    vector = text_vector(encoders, f"a photo of {text}.")
    if _PERSON.search(text) and len(text.split()) > 2:
        vector -= SEARCH.plain_subject_share * _plain_person(encoders)
    return Words(vector, named_colours(text))


@lru_cache(2)
def _plain_person(encoders: Encoders) -> np.ndarray:
    return text_vector(encoders, "a photo of a person.")


def word_scores(index: Index, rows: np.ndarray, words: Words) -> np.ndarray:
    """SigLIP is weak on the colours of small crops, so those are read from the pixels too."""
    scores = products(index["semantic"], rows, words.vector / (SCALE * SEMANTIC_GAIN))
    by_share = (SEARCH.colour_weight * np.log(np.arange(256) / 255 + _LEAST_SHARE)).astype(np.float32)
    for part, colour in words.colours:
        scores += by_share[index["colours"][:, part, colour][rows]]
    return scores


def likeness_scores(
    index: Index, rows: np.ndarray, identity: np.ndarray, travel_odds: np.ndarray | float = 0.0
) -> np.ndarray:
    cosines = products(index["identity"], rows, identity / (SCALE * PROJECTED_GAIN) ** 2)
    return cosines + SEARCH.travel_weight * travel_odds
