"""The tuned constants of the pipeline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PipelineSettings:
    """All were set by judgement. The likeness of two views is the share of their textured patches that agree."""

    same_view: float = 0.5
    """From this likeness, two backgrounds are one view."""
    same_view_if_named_alike: float = 0.3
    """The same, where the files' names or channels agree too."""
    repeated_signature: float = 0.8
    """A signature that is more like a known one than this is not kept."""
    most_signatures: int = 12
    most_views: int = 4
    """Of one live camera, each with its model."""
    consecutive_within_s: float = 2.0
    """Files that touch within this are one recording."""
    step_over_frames: int = 5
    """The time between frames is the median of this many."""
    split_over_s: float = 360.0
    longest_part_s: float = 300.0
    """A long video goes in parts, which workers can share."""
    overrun_s: float = 5.0
    """The analysers go on past a part's end, so that they see an incident across the seam whole."""
    seam_reach_s: float = 20.0
    seam_step_s: float = 0.95
    """Objects are looked for again from this long before a seam to this long after, in frames this far apart."""
    seam_blind_s: float = 3.0
    """A new background needs this long to learn what is scenery."""
    seam_same_iou: float = 0.3


PIPELINE = PipelineSettings()
