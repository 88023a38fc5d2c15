"""The tuned constants of the built-in recognisers. docs/benchmarks.md says which clips they were tuned on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConfirmationSettings:
    """When predictions add up to an incident, and when a network runs. Set by judgement."""

    most_weight: float = 3.0
    """The most log-odds that one prediction counts for."""
    faint_weight: float = 0.2
    faint_penalty: float = 0.5
    """A prediction up to `faint_weight` loses this much, or a long doubt would keep the network running."""
    most_unverified: int = 10
    """A suspicion is dropped if no second look has borne it out after this many predictions."""
    usual_every_s: float = 2.0
    usual_kept_s: float = 60.0
    usual_before_s: float = 5.0
    """A spot is compared with pictures this far apart, this recent, and at least this old."""
    usual_change_levels: float = 10
    """A spot shows nothing new if it differs from one of them by less than this everywhere."""
    expiry_s: float = 10.0
    """A suspicion that no prediction has renewed for this long is dropped. It is over twice any `follow_s`."""
    expiry_steps: float = 2.5
    """The same in steps between frames, which counts where frames are sparse."""
    same_place_reach: float = 2.0
    """Two predictions are of one place if their boxes overlap at this multiple of their size."""
    again_s: float = 0.35
    """The time between predictions while a suspicion is unconfirmed."""
    stronger_cue: float = 1.25
    """After a false cue, the network runs again only for one that is this many times as strong."""
    cue_memory_s: float = 10.0
    """A false cue fades to 1/e in this time."""
    buffer_s: float = 2.6
    """The least that the frame buffer holds. It covers the built-in windows."""


@dataclass(frozen=True)
class FireSettings:
    """The log-odds were set on a third of the fire pictures, and the cues and thresholds on calm footage."""

    doubt: float = 0.7
    proof: float = 2.5
    span_s: float = 1.0
    """The window in which flicker is measured."""
    least_flicker: float = 1.0
    """In grey levels."""
    flicker_apart_s: float = 1.0
    flicker_memory_s: float = 12.0
    """A flame flickers in one spot at two times that are between these apart. A headlight's reflection moves on."""
    sweep_s: float = 15.0
    """How often the whole picture is classified while anything moves."""
    still_sweep_s: float = 60.0
    follow_s: float = 2.0
    """How often a confirmed fire is classified again."""
    same_region_iou: float = 0.3
    slope: float = 1.2
    bias: float = -3.0
    """Of the log-odds. Of CCTV pictures with no fire, 98% have a lead of less than 2 for the fire phrases."""


@dataclass(frozen=True)
class ActivitySettings:
    """Fights, phrases of actions, and taught classes. Set on the fight clips and on calm footage."""

    fight_doubt: float = 0.1
    fight_proof: float = 1.8
    fight_last_proof: float = 0.6
    screen_log_odds: float = -1.2
    """Below this for two frames, the whole window is not classified."""
    doubtful_log_odds: tuple[float, float] = (-1.3, 1.0)
    people_view_reach: float = 1.3
    """Between those, the busiest people get a view of this multiple of their size."""
    fighting_agitation: float = 5.0
    calm_slope: float = 0.6
    """With less agitation, a fight loses this multiple of the logarithm of the ratio."""
    fleeing_people: int = 4
    fleeing_penalty: float = 1.5
    """A fight loses these log-odds where that many, and half of those followed, are on the move."""
    unexplained_weight: float = 0.33
    """Where nobody is detected, agitation counts for this share as a cue."""
    span_s: float = 2.13
    """The window that is classified."""
    shortest_share: float = 0.6
    """Of a window, at the start of a recording."""
    closer_share: float = 0.65
    """The side of the closer view, as a share of the wider one's."""
    plainly_not: float = -1.0
    """Below these log-odds for the wider view, the closer one is not classified."""
    least_agitation: float = 4.0
    """In pixels of the small picture a second."""
    fight_sweep_s: float = 30.0
    sweep_s: float = 3.0
    follow_s: float = 2.0
    alone_penalty: float = 0.5
    """The log-odds that a fight loses where only one person is tracked."""
    within_reach_heights: float = 0.7
    grappling_shape: float = 0.65
    """A box that is wider than this share of its height may hold two people."""
    staying_heights: float = 0.7
    """Whoever moves further within a window is walking on."""
    phrase_slope: float = 1.5
    phrase_bias: float = -1.0


@dataclass(frozen=True)
class ObjectSettings:
    """Firearms, and phrases of things. Set on half of the firearm pictures, and on calm footage."""

    firearm_doubt: float = 0.5
    firearm_proof: float = 2.5
    even_logit: float = -1.6
    """OWL-ViT's logit for an even chance. CCTV pictures with no weapon reach about -3 at the 90th percentile."""
    slope: float = 2.0
    closer_view_chance: float = 0.03
    """From this chance in a coarse view of a person, a finer one follows."""
    smallest_person_px: float = 120
    clear_person_px: float = 250
    """Anyone smaller is searched less often."""
    firearm_sweep_s: float = 60.0
    sweep_s: float = 5.0
    follow_s: float = 4.0
    search_every_s: float = 4.0
    """The time between searches of one person and the next."""
    search_again_s: float = 20.0
    """The same for one person, unless they raise an arm."""
    raised_heights: float = 0.08
    """A wrist less than this far below the shoulder is raised."""
    person_chance: float = 0.3
    """From this chance, OWL-ViT's own box of a person counts."""
    same_person_share: float = 0.7
    """Of two such boxes, one that lies this far inside the other shows the same person."""
    near_diou: float = -0.2


@dataclass(frozen=True)
class FallSettings:
    """Set with the 19 fall clips in view. Heights are those of the person as they stood."""

    doubt: float = 0.0
    proof: float = 1.6
    sinking_s: float = 1.5
    sinking_heights: float = 0.25
    """A head that sinks this far in `sinking_s` starts a check."""
    sudden_s: float = 0.6
    sudden_heights: float = 0.12
    """So does one that sinks this far in `sudden_s`."""
    checks_s: tuple[float, ...] = (1.6, 2.1, 2.8, 3.6)
    """How long after that the person is checked."""
    hopeless_chance: float = 0.1
    """Below this, the later checks are left out."""
    nobody_down_log_odds: float = -4.5
    """Below SigLIP's log-odds for every real fall that was tried."""
    wider_reach: float = 1.5
    wider_log_odds: float = -2.0
    """A wider view must agree, since the closer one may cut off someone who fell sideways."""
    upright_shape: float = 0.85
    """The most that a box's width is of its height, for someone to have stood."""
    smallest_px: float = 50
    clear_px: float = 150
    """On the floor where someone smaller stood, X-CLIP sees bodies in shadows and signs."""
    down_heights: float = 0.4
    """The drop of the head that gives even odds."""
    heaped_heights: float = 0.65
    whole_body_shape: float = 0.6
    """With the head that much lower, a square box will do, if they stood in a box no wider than this."""
    flat_shape: float = 1.4
    leaning_shape: float = 1.1
    flat_trunk_deg: float = 65
    """Someone lies if their box is wider than `flat_shape`, or than `leaning_shape` with the trunk leaning this far.

    Someone who crouches, or bends over a counter, has a box that is about square.
    """


CONFIRMATION = ConfirmationSettings()
FIRES = FireSettings()
ACTIVITIES = ActivitySettings()
OBJECTS = ObjectSettings()
FALLS = FallSettings()
