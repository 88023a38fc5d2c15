"""The tuned constants of the scene analyser. Unless a class says otherwise, they were set on the field clips."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BackgroundSettings:
    """Pixels are those of the working picture."""

    working_area_px: int = 768 * 576
    step_s: float = 0.95
    idle_step_s: float = 5.0
    """How often the picture is compared with the background: while anything moves or settles, and otherwise."""
    dark_offset_levels: float = 20
    """Added before the logarithm, which would otherwise magnify the noise in dark parts."""
    changed_share: float = 0.35
    """Texture has changed if this share of its energy differs. Doubling its contrast gives 0.2."""
    least_energy: float = 0.0012
    noise_multiple: float = 6
    """A difference must also exceed that floor, and this multiple of the picture's noise."""
    moving_levels: int = 14
    steady_s: float = 1.8
    """A pixel is steady once it has changed by less than `moving_levels` from step to step for this long."""
    learning_share: float = 0.25
    """How much a steady, unchanged pixel weighs in the background."""
    least_side_px: int = 10
    most_area_share: float = 0.6
    least_width_px: int = 8
    least_area_px: int = 70
    least_contrast_levels: float = 22
    """A change needs that area at this contrast, which leaves in the wind do not have."""
    outline_contrast_share: float = 0.4
    """Its outline is where its contrast falls to this share."""
    scenery_share: float = 0.7
    unsteady_share: float = 0.15
    """With more of it and its rim still moving, a patch is a part of something that has not settled."""
    relit_share: float = 0.4
    """If this share of the texture has changed, the light is another, or the view."""
    relit_extent_share: float = 0.5
    """That change must also reach across this share of the picture. A painting may hold most of a view's texture."""
    dimming_levels: int = 10
    dimming_share: float = 0.15
    relit_within_s: float = 3.0
    """A change came with the light if that share of the picture changed by those levels, but not in texture, at most
    this long before."""
    statue_after_s: float = 20.0
    """A figure that has had no track for this long is a part of the scenery."""
    same_light_share: float = 0.15
    """An earlier background is taken up again if less than this of its texture has changed."""
    most_backgrounds: int = 3
    shake_px: int = 3
    same_correlation: float = 0.75
    """A patch that correlates this well with the background, within `shake_px`, shows the same thing."""
    lit_texture_correlation: float = 0.6
    """The same for the inside of a patch of light or shadow."""
    margin_share: float = 0.4
    unbounded_share: float = 0.08
    """A patch is only the edge of something if it differs that far out, along this share of the way round."""
    burnt_share: float = 0.75
    white_level: int = 242
    pale_level: int = 130
    outline_reach_px: float = 2
    outline_weight: float = 4
    colour_noise_levels: float = 3
    least_direction_evidence: float = 0.5
    """Which picture holds the object is told by the share of the outline with the larger step over that reach, at
    that weight, and by the log ratio of how new the colours are."""


BACKGROUND = BackgroundSettings()


@dataclass(frozen=True)
class LookSettings:
    """Each part of the analyser has its own budget of first looks with SigLIP. Set by judgement."""

    every_s: float = 10.0
    burst: float = 6


@dataclass(frozen=True)
class RecentSettings:
    area_px: int = 320 * 240
    length_s: float = 3.0
    earlier_count: int = 7
    earlier_step_s: float = 0.7
    """The usual picture is the median of that many, this far apart."""


@dataclass(frozen=True)
class CollisionSettings:
    """Pixels are those of the recent view. A length is the longer side of what has stopped."""

    check_every_s: float = 0.38
    traffic_memory_s: float = 120.0
    """Collisions are looked for only this long after a vehicle was seen to move."""
    foreground_levels: int = 20
    rest_s: float = 0.8
    least_area_px: int = 60
    least_side_px: int = 7
    most_area_share: float = 0.2
    was_there_share: float = 0.9
    same_texture_correlation: float = 0.5
    """With its texture more like the ground's, it is only light."""
    ghost_share: float = 0.9
    least_texture: float = 0.05
    """With less texture than that share of the ground's, or than this, it is the gap that something has left."""
    part_share: float = 0.7
    smoothing_s: float = 0.3
    held_share: float = 0.45
    """If fewer of its points were foreground, the flow has slipped on to something else."""
    resting_lengths_per_s: float = 0.45
    braking_s: float = 0.7
    least_lost_lengths_per_s: float = 0.9
    """For a car seen from the side that is about 6 m/s², twice as hard as drivers brake in comfort."""
    repeats: int = 2
    same_iou: float = 0.3
    expiry_s: float = 2.0
    """It must be found that many times in one place, with no longer gap."""
    reaches: tuple[float, ...] = (2.2, 4.0)
    """The sides of what SigLIP sees, in lengths. The wider view holds the other party and the debris."""
    even_log_odds: float = 2.0
    """SigLIP leans toward a crash in any blurred picture of a road."""


@dataclass(frozen=True)
class SmokeSettings:
    check_every_s: float = 0.95
    follow_s: float = 2.5
    """How often the cue is measured: before smoke is confirmed, and after."""
    lasting_s: float = 0.8
    changed_levels: int = 12
    """A cloud differs from the usual picture by this, at both ends of that time."""
    billowing_levels: float = 3
    """It also changes within that time, as a lamp that was lit does not."""
    margins: tuple[float, float] = (1.6, 1.2)
    """People and vehicles explain the change within these multiples of their boxes."""
    least_share: float = 0.012
    """Of the picture."""
    stronger_cue: float = 2.0
    cue_memory_s: float = 10.0
    """After a false cue, the next must be that many times as large. This fades to 1/e in that time."""
    always_share: float = 0.25
    """A cloud of this share is always worth a look."""
    flash_level: int = 220
    flash_rise_levels: float = 50
    flash_share: float = 0.2
    """A cloud has flared up if this share of it is that bright, and that much brighter than usual."""
    reach: float = 1.6
    even_log_odds: float = 0.0
    expiry_s: float = 6.0


@dataclass(frozen=True)
class PeopleDownSettings:
    still_s: float = 1.8
    still_iou: float = 0.6
    """Someone is at rest if their box overlaps one of that long ago by this."""
    stood_s: float = 6.0
    same_height_log_ratio: float = 0.3
    """Someone who has walked within that time, and kept their height to within this, stands."""
    least_px: float = 20
    upright_shapes: tuple[float, float] = (0.55, 0.8)
    spare_looks: float = 3
    upright_penalty: float = 1.5
    """Someone whose box is narrower than the first share of its height gets a look only if that many are left, and
    loses these log-odds. The loss ends at the second share. From above they may well lie."""
    again_s: float = 10.0
    """How often someone who is down is looked at again."""
    explained_share: float = 0.6
    same_iou: float = 0.5
    stirring_iou: float = 0.25
    expiry_s: float = 20.0
    reaches: tuple[float, ...] = (1.3, 1.8, 1.1)
    """The side of each look in turn, as a multiple of the box's. Views that differ err differently."""
    hopeless_log_odds: float = -1.5
    most_log_odds: float = 3.0
    proof: float = 1.8
    """The sum of at least two looks."""


@dataclass(frozen=True)
class ObjectSettings:
    hidden_share: float = 0.3
    """With more of it inside a person's or a vehicle's box, a change is theirs."""
    same_iou: float = 0.5
    expiry_s: float = 20.0
    judged_after_s: float = 3.5
    person_kept_s: float = 600.0
    """Someone whom the detector has missed becomes background after this long."""
    people_memory_s: float = 60.0
    reach_heights: tuple[float, float] = (1.4, 1.4)
    """The box within which a person is beside something."""
    hand_reach_heights: tuple[float, float] = (0.4, 0.1)
    """What is added to their own box for what they may be holding."""
    reach: float = 1.6
    even_log_odds: float = -1.0
    """SigLIP only rules out what is plainly a person, a vehicle, light, a screen, a door or a chair."""
    relit_penalty: float = 2.5
    """The log-odds that a change loses if it came with the light."""


@dataclass(frozen=True)
class FlowSettings:
    """Set with UMN and Ped2 in view. Pixels are those of the small picture, about 160 by 120."""

    cells: tuple[int, int] = (16, 12)
    moving_px_per_s: float = 2.0
    moving_share: float = 0.25
    """A cell moves if this share of its pixels is that fast."""
    shaken_share: float = 0.9
    """If more cells move, it is the camera or the light."""
    longest_step_s: float = 0.35
    """Flow between frames that are further apart is not to be trusted."""
    blur_cells: float = 1.2
    known_after_s: float = 0.25
    """A cell is compared once it has seen motion for this long, as a mean over its neighbours."""
    prior_spread: float = 0.5
    prior_s: float = 2.0
    least_spread: float = 0.25
    """Of the log speed. The prior counts as `prior_s` of motion."""
    delay_s: float = 2.0
    memory_s: float = 3600.0
    """Of motion in a cell."""
    lasting_s: float = 0.28
    report_every_s: float = 0.45
    region_share: float = 0.8
    alerts_after_s: float = 60.0
    """Until the busiest cell has seen this much motion, a surprise only ranks."""
    frame_weight: float = 0.5
    """A frame's score is at least this share of its flow's surprise."""


@dataclass(frozen=True)
class SurgeSettings:
    """Set on UMN, and on calm clips that were sped up."""

    least_people: int = 4
    least_share: float = 0.4
    """Of those in view."""
    speed_ratio: float = 1.6
    usual_after_count: int = 20
    usual_of_count: int = 2000
    moving_heights_per_s: float = 0.3
    delay_s: float = 5.0
    """They must be that many times as fast as the median of those who moved, once enough were measured."""
    speed_over_s: float = 0.65
    most_growth_heights: float = 0.3
    running_heights_per_s: float = 1.6
    """They must also be twice as fast as people walk anywhere."""
    least_foreshortening: float = 0.2
    least_feet_spread: float = 0.04
    """With people's feet spread over less of the picture's height, the perspective is unknown."""
    perspective_memory: int = 100_000
    """In boxes."""
    upright_shape: float = 0.75
    least_height_px: float = 24
    cut_bottom_share: float = 0.99
    riding_share: float = 0.2
    lasting_s: float = 0.9
    frames_share: float = 0.5
    log_odds: float = 2.0
    pattern_cosine: float = 0.6
    """From this mean cosine with the way from their middle, people scatter. From its negative, they converge."""


@dataclass(frozen=True)
class AlertSettings:
    """Set by judgement."""

    removed_after_s: float = 10.0
    """Whoever only picks something up has put it back by then."""
    held_for_s: float = 60.0
    """The same, while someone stays beside its place."""
    attending_after_s: float = 4.0
    """Anyone who has been beside an object for this long attends it."""
    same_place_iou: float = 0.3
    put_back_within_s: float = 3600.0
    moved_within_sides: float = 3.0
    moved_size_ratio: float = 1.6
    protected_share: float = 0.5
    habit_cells: int = 32
    habit_memory_s: float = 7 * 86_400
    usual_changes: float = 3.5
    usual_incidents: float = 2.5
    """Where it has happened this often within about that time, it is usual."""
    incident_gap_s: float = 600.0
    """What is found again at one spot within this time counts once."""
    flow_score: float = 5.0
    flow_ratio: float = 3.0
    flow_gap_s: float = 10.0
    objects_dial_share: float = 0.16
    flow_dial_share: float = 0.08
    """Of the alerts a day."""
    objects_burst: int = 3


FLOW = FlowSettings()
SURGES = SurgeSettings()
ALERTS = AlertSettings()
LOOKS = LookSettings()
RECENT = RecentSettings()
COLLISIONS = CollisionSettings()
SMOKE = SmokeSettings()
PEOPLE_DOWN = PeopleDownSettings()
OBJECTS = ObjectSettings()
