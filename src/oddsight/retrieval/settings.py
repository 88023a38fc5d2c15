"""The tuned constants of search."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SearchSettings:
    """The weights were chosen on the crops of Market-1501 that docs/benchmarks.md names, and the rest by judgement."""

    crops_per_track: int = 3
    crops_apart_s: float = 0.9
    candidate_every_s: float = 0.5
    """How often a scan's tracks are considered for a crop."""
    better_crop_factor: float = 1.05
    crop_side_px: int = 192
    crop_margin_share: float = 0.04
    edge_px: float = 2.0
    cut_off_factor: float = 0.4
    least_move_heights: float = 0.5
    ended_after_s: float = 4.0
    """A live track that has not been seen for this long becomes a sighting."""
    longest_s: float = 600.0
    """A longer one becomes several."""
    vivid_range: tuple[float, float] = (0.08, 0.22)
    """The chroma, over the root of the brightness, between which a grey turns into a colour."""
    vivid_factor: float = 1.5
    grey_levels: tuple[float, float, float] = (0.22, 0.45, 0.7)
    """The brightness of black, grey and white."""
    plain_subject_share: float = 0.7
    """Of the score for "a person" alone that is taken off, since a clear crop scores well for any words."""
    colour_weight: float = 0.03
    """Of the log of a named colour's share, against SigLIP's cosine."""
    semantic_weight: float = 0.2
    """Of SigLIP against the colours, in telling one person from another."""
    travel_weight: float = 0.03
    """Of the log-odds of a travel time."""


SEARCH = SearchSettings()
