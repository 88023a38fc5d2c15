"""A long memory of one view, by day and by night. It notices what has changed and stayed."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.frames import TrackedFrame, shrunk
from oddsight.analysers.scene import texture
from oddsight.analysers.scene.settings import BACKGROUND
from oddsight.core.frame import Size, scaled_to_area
from oddsight.geometry import boxes


@dataclass(frozen=True, eq=False)
class Change:
    """A part of the view that looks otherwise than it did, and has come to rest."""

    box: np.ndarray
    """In source pixels."""
    direction: texture.Direction
    since_s: float
    """When it came to rest."""
    before_s: float
    """When that part last looked as it had."""
    before: np.ndarray
    """The whole background at that time, at the working size."""
    was_scenery: bool
    """False if it had never been seen at rest, or had held a person or a vehicle."""
    came_with_light: bool
    """Whether much of the picture grew lighter or darker at about that time, as when the sun goes in."""
    around: tuple[slice, slice]
    mask: np.ndarray
    """Its pixels within that part of the working picture."""


@dataclass(eq=False)
class _Layer:
    """The empty view in one light."""

    picture: np.ndarray
    texture: np.ndarray
    """Kept apart from the picture, whose seams between older and newer parts would count as texture."""
    is_scenery: np.ndarray
    """Where it has been seen at rest, with no person or vehicle there."""

    @classmethod
    def of(cls, picture: np.ndarray) -> Self:
        return cls(picture, texture.texture_of(picture), np.zeros(picture.shape[:2], bool))


@dataclass(frozen=True)
class _Step:
    """The view at one comparison."""

    t: float
    view: _Layer
    grey: np.ndarray
    is_steady: np.ndarray


class Background:
    def __init__(self, size: Size) -> None:
        self.size = scaled_to_area(size, min(size[0] * size[1], BACKGROUND.working_area_px))
        self._scale = boxes.both_corners(np.divide(self.size, size))
        self._layers: list[_Layer] = []
        """The one for the present light is last."""
        self._last: _Step | None = None
        self._moved_s = np.zeros(self.size[::-1])
        self._unchanged_s = np.zeros(self.size[::-1])
        """For each pixel: when it last moved, and when it last showed the background."""
        self._is_inner = np.zeros(self.size[::-1], bool)
        """All but the picture's edge. What reaches that may still be bounded."""
        self._is_inner[1:-1, 1:-1] = True
        self._was_unchanged = np.ones(self.size[::-1], bool)
        self._noises: deque[float] = deque(maxlen=2)
        """Of the last two steps, since one may have been a change of light."""
        self._trackless_since_s: dict[int, float] = {}
        self._stirred_s = self._relit_s = -np.inf

    def pictures(self) -> np.ndarray:
        """One for each light. A fourth channel marks the scenery."""
        return np.array([np.dstack([layer.picture, layer.is_scenery]) for layer in self._layers], np.uint8)

    def restore(self, pictures: np.ndarray) -> None:
        if pictures.shape[1:] == (*self.size[::-1], 4):
            self._layers = [replace(_Layer.of(one[..., :3].copy()), is_scenery=one[..., 3] > 0) for one in pictures]

    def is_due(self, now: TrackedFrame) -> bool:
        if now.moving:
            self._stirred_s = now.t
        is_settled = now.t - self._stirred_s > 3 * BACKGROUND.steady_s
        step_s = BACKGROUND.idle_step_s if is_settled else BACKGROUND.step_s
        return self._last is None or now.t - self._last.t >= step_s

    def update(self, now: TrackedFrame) -> list[Change]:
        """All the changes that are at rest. Each comes again until it has gone, or is absorbed."""
        step, free = self._step_of(now), self._unoccupied(now)
        earlier, self._last = self._last or step, step
        self._layers = self._layers or [_Layer.of(step.view.picture.copy())]
        self._noises.append(texture.noise_between(earlier.view.texture, step.view.texture))
        if (changed := self._changed_pixels(step, free)) is None:
            return []
        unchanged = _away_from(changed)
        dimmed = cv2.absdiff(earlier.grey, step.grey) > BACKGROUND.dimming_levels
        if _share(dimmed & unchanged & self._was_unchanged, free) > BACKGROUND.dimming_share:
            self._relit_s = now.t
        self._was_unchanged = unchanged
        changes = self._settled(step, changed)
        for change in changes:
            unchanged[change.around] &= ~change.mask
        np.copyto(self._unchanged_s, now.t, where=unchanged)
        self._learn(step, unchanged, BACKGROUND.learning_share)
        self._layers[-1].is_scenery |= step.is_steady & unchanged & free
        return changes

    def absorb(self, change: Change) -> None:
        """Make a change that the last update gave a part of the background."""
        assert self._last
        where = np.zeros(self.size[::-1], bool)
        where[change.around] = change.mask
        self._learn(self._last, where, 1.0)
        self._layers[-1].is_scenery[where] = False

    def _step_of(self, now: TrackedFrame) -> _Step:
        picture = shrunk(now.frame.bgr(), self.size)
        grey = cv2.blur(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (3, 3))
        if self._last is None:
            self._moved_s[:] = self._unchanged_s[:] = now.t
        else:
            moving = cv2.absdiff(grey, self._last.grey) > BACKGROUND.moving_levels
            np.copyto(self._moved_s, now.t, where=texture.dilated(moving, 5))
        return _Step(now.t, _Layer.of(picture), grey, self._moved_s <= now.t - BACKGROUND.steady_s)

    def _changed_pixels(self, step: _Step, free: np.ndarray) -> np.ndarray | None:
        """Against the background for this light. None while the light is changing."""
        changed, textured = texture.compared(self._layers[-1].texture, step.view.texture, min(self._noises))
        if _share(changed, textured & free) > BACKGROUND.relit_share and _is_widespread(changed & free):
            self._stirred_s = step.t
            if _share(changed & step.is_steady, textured & free) <= BACKGROUND.relit_share:
                return None
            changed = self._switch_light(step.view, free)
        return texture.closed(changed)

    def _unoccupied(self, now: TrackedFrame) -> np.ndarray:
        people, since_s = now.people, self._trackless_since_s
        self._trackless_since_s = {one: since_s.get(one, now.t) for one in people.ids[~people.has_track].tolist()}
        statues = [one for one, t in self._trackless_since_s.items() if now.t - t >= BACKGROUND.statue_after_s]
        free = np.ones(self.size[::-1], bool)
        for box in np.concatenate([people.boxes[~np.isin(people.ids, statues)], now.objects.vehicles.boxes]):
            crops.cut(free, crops.enlarged(box, (1.2, 1.1), now.frame.size) * self._scale)[:] = False
        return free

    def _switch_light(self, present: _Layer, free: np.ndarray) -> np.ndarray:
        """Take up the background that fits this light, or else begin one. Return where the picture differs from it."""
        for layer in self._layers[:-1]:
            changed, textured = texture.compared(layer.texture, present.texture, min(self._noises))
            if _share(changed, textured & free) < BACKGROUND.same_light_share:
                self._layers = [*(other for other in self._layers if other is not layer), layer]
                return changed
        self._layers = [*self._layers[1 - BACKGROUND.most_backgrounds :], _Layer.of(present.picture.copy())]
        return np.zeros_like(free)

    def _settled(self, step: _Step, changed: np.ndarray) -> list[Change]:
        """The real changes among those at rest. The others are absorbed."""
        changes, absorbed, taken = list[Change](), np.zeros_like(changed), np.zeros_like(changed)
        steady, before = step.is_steady, self._layers[-1].picture.copy()
        resting = (changed & steady).view(np.uint8)
        outlines = cv2.findContours(resting, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        for outline in sorted(outlines, key=cv2.contourArea, reverse=True):
            x, y, width, height = cv2.boundingRect(outline)
            margin = max(round(BACKGROUND.margin_share * max(width, height)), BACKGROUND.least_side_px)
            left, top = max(x - margin, 0), max(y - margin, 0)
            around = np.s_[top : y + height + margin, left : x + width + margin]
            filled = np.zeros(resting[around].shape, np.uint8)
            cv2.drawContours(filled, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
            wider = texture.dilated(filled, 7)
            if _share(~steady[around], wider) > BACKGROUND.unsteady_share or _share(taken[around], wider) > 0.5:
                continue
            corners = np.array([x, y, x + width, y + height])
            is_small = min(width, height) < BACKGROUND.least_side_px
            is_real = not (is_small or texture.is_shaken(self._layers[-1].texture, step.view.texture, corners))
            if is_real and (change := self._change_in(step, before, around, filled.view(bool))):
                changes.append(change)
                taken[around] |= change.mask
            else:
                absorbed[around] |= wider
        self._learn(step, absorbed & ~taken, 1.0)
        return changes

    def _change_in(
        self, step: _Step, background: np.ndarray, around: tuple[slice, slice], mask: np.ndarray
    ) -> Change | None:
        """None, if it is too faint, only the light, or the whole view."""
        layer, present = self._layers[-1], step.view
        before, after = background[around], present.picture[around]
        shape = texture.shape_of(before, after, mask, step.is_steady[around] & self._is_inner[around])
        if shape is None or texture.is_burnt_out(before, after, shape):
            return None
        if texture.is_lit_otherwise(layer.texture[around], present.texture[around], shape):
            return None
        x, y, width, height = cv2.boundingRect(shape.view(np.uint8))
        if width * height > BACKGROUND.most_area_share * layer.is_scenery.size:
            return None
        corners = np.array([x, y, x + width, y + height]) + boxes.both_corners((around[1].start, around[0].start))
        moved_s, before_s = (float(np.median(times_s[around][shape])) for times_s in (self._moved_s, self._unchanged_s))
        return Change(
            box=corners / self._scale,
            direction=texture.direction_of(before, after, shape),
            since_s=max(moved_s, before_s),
            before_s=before_s,
            before=background,
            was_scenery=_share(layer.is_scenery[around], shape) > BACKGROUND.scenery_share,
            came_with_light=self._relit_s >= max(moved_s, before_s) - BACKGROUND.relit_within_s,
            around=around,
            mask=texture.dilated(mask | shape, 7),
        )

    def _learn(self, step: _Step, where: np.ndarray, share: float) -> None:
        """Only from steady pixels."""
        layer, mask = self._layers[-1], (where & step.is_steady).view(np.uint8)
        if mask.any():
            cv2.accumulateWeighted(step.view.texture, layer.texture, share, mask)
            cv2.copyTo(step.view.picture, mask, layer.picture)


def _away_from(changed: np.ndarray) -> np.ndarray:
    """The inside of a plain object has no texture to differ, and must not be learned."""
    hulls = np.zeros(changed.shape, np.uint8)
    for outline in cv2.findContours(changed.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(hulls, cv2.convexHull(outline), 1)
    return ~texture.dilated(hulls, 5)


def _share(part: np.ndarray, whole: np.ndarray) -> float:
    return int(np.count_nonzero(part & whole)) / max(int(np.count_nonzero(whole)), 1)


def _is_widespread(mask: np.ndarray) -> bool:
    lowest, highest = np.quantile(np.argwhere(mask), [0.02, 0.98], axis=0)
    return bool(np.prod(highest - lowest) > BACKGROUND.relit_extent_share * mask.size)
