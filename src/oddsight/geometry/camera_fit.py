"""Calibration. It makes a `Ground` from marked points, from a camera's parameters, or from the people in view.

Each raises `ValueError` with the cause if its input cannot describe a camera.
"""

from itertools import combinations

import cv2
import numpy as np

from oddsight.core.frame import Size
from oddsight.geometry.ground import Ground, OpenCvLens, RadialLens, homogeneous
from oddsight.geometry.settings import GEOMETRY

TYPICAL_HEIGHT_M = 1.72
_FOCALS_WIDTHS = np.geomspace(*GEOMETRY.focal_range_widths, GEOMETRY.focals_tried)
_TILTS_RAD = np.radians(np.arange(*GEOMETRY.tilt_range_deg, GEOMETRY.tilt_step_deg))
_STEEPEST_RAY_RAD = 1.5
"""Just short of straight down, where the tangent has no value."""


def from_parameters(
    matrix: np.ndarray, distortion: np.ndarray, rotation: np.ndarray, translation: np.ndarray
) -> Ground:
    """OpenCV's convention: camera = rotation @ world + translation. `rotation` is a matrix or a Rodrigues vector."""
    rotation = cv2.Rodrigues(rotation)[0] if rotation.ndim == 1 else rotation
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.02):
        raise ValueError("rotation is not a rotation matrix")
    if min(matrix[0, 0], matrix[1, 1]) <= 0 or matrix[2].tolist() != [0, 0, 1]:
        raise ValueError("matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
    lens = OpenCvLens(matrix, distortion) if len(distortion) else RadialLens()
    return _above_floor(Ground(matrix @ np.column_stack([rotation, translation]), lens))


def from_tsai(values: dict[str, float]) -> Ground:
    """Tsai's parameters under the names that PETS uses, in millimetres and radians."""
    x, y, z = (cv2.Rodrigues(values[name] * axis)[0] for name, axis in zip(("rx", "ry", "rz"), np.eye(3), strict=True))
    pixel_mm = np.array([values["dpx"] / values["sx"], values["dpy"]])
    centre = np.array([values["cx"], values["cy"]])
    pose = np.column_stack([z @ y @ x, [values[name] / 1000 for name in ("tx", "ty", "tz")]])
    lens = RadialLens(values["kappa1"], centre, pixel_mm)
    return _above_floor(Ground(_intrinsics(values["focal"] / pixel_mm, centre) @ pose, lens))


def _above_floor(ground: Ground) -> Ground:
    if not 0.2 <= ground.camera[2] <= 500:
        raise ValueError(f"it puts the camera {ground.camera[2]:,.1f} m above the floor; check the units")
    return ground


def from_points(image: np.ndarray, world: np.ndarray, size: Size) -> Ground:
    """A homography. With enough points, a radial distortion too, if that clearly fits them better."""
    if len(image) < 4:
        raise ValueError(f"it has {len(image)} points, and needs four or more")
    for name, points in (("image", image), ("world", world)):
        if not _in_general_position(points):
            hint = "; check the metres for a slip" if name == "world" else ""
            raise ValueError(f"the {name} points are collinear: it needs four of which no three lie on one line{hint}")
    # OpenCV fits in float32, which cannot hold map coordinates to the centimetre.
    middle = world.mean(axis=0)
    lens, homography, errors_px = _best_lens(world - middle, image, size)
    if not (homogeneous(world - middle) @ homography[2] > 0).all():
        raise ValueError("image and world do not match: no camera sees the points so; are they in the same order?")
    if not errors_px.max() <= GEOMETRY.max_point_error_share * np.ptp(image, axis=0).max():
        worst = int(errors_px.argmax())
        raise ValueError(f"image and world do not match: point {worst + 1} is {errors_px[worst]:.0f} pixels off")
    projection = np.insert(homography, 2, _upward(homography, size), axis=1)
    projection[:, 3] -= projection[:, :2] @ middle
    return Ground(projection, lens)


def require_plausible(image: np.ndarray, world: np.ndarray, size: Size) -> None:
    """Refuse points that fit, but that no camera would see so. A floor's two axes are at right angles and alike."""
    homography = _best_lens(world - world.mean(axis=0), image, size)[1]
    if min(_stretch(_floor_axes(homography, size, widths)) for widths in _FOCALS_WIDTHS) > GEOMETRY.max_floor_stretch:
        raise ValueError("no camera sees a floor stretched like that; check the metres for a slip")
    _above_floor(from_points(image, world, size))


def _floor_axes(homography: np.ndarray, size: Size, focal_widths: float) -> np.ndarray:
    return np.linalg.solve(_intrinsics(focal_widths * size[0], np.array(size) / 2), homography[:, :2])


def _stretch(axes: np.ndarray) -> float:
    longer, shorter = np.linalg.svd(axes, compute_uv=False)
    return float(longer / shorter)


def _best_lens(world: np.ndarray, image: np.ndarray, size: Size) -> tuple[RadialLens, np.ndarray, np.ndarray]:
    """With its homography and its errors."""
    centre = np.array(size) / 2
    distortions = [0.0]
    if len(image) >= GEOMETRY.min_points_for_distortion:
        distortions.extend(np.linspace(*GEOMETRY.distortion_range, GEOMETRY.distortions_tried))
    lenses = [RadialLens(distortion / (centre @ centre), centre) for distortion in distortions]
    fits = [_homography(world, image, lens) for lens in lenses]
    costs = np.array([np.linalg.norm(errors_px) for _, errors_px in fits])
    costs[0] *= GEOMETRY.distortion_error_share
    best = int(costs.argmin())
    return lenses[best], *fits[best]


def _in_general_position(points: np.ndarray) -> bool:
    """Four such points exist unless all points, or all but one, lie on a line."""
    distinct = np.unique(points, axis=0)
    if len(distinct) < 4:
        return False
    spreads = [
        np.linalg.svd(rest - np.mean(rest, axis=0), compute_uv=False)
        for rest in combinations(distinct, len(distinct) - 1)
    ]
    return all(narrow > GEOMETRY.collinear_share * wide for wide, narrow in spreads)


def _homography(world: np.ndarray, image: np.ndarray, lens: RadialLens) -> tuple[np.ndarray, np.ndarray]:
    """From the floor to undistorted pixels, and each point's error in pixels."""
    homography = cv2.findHomography(world, lens.undistorted(image))[0]
    if homography is None:
        raise ValueError("image and world do not match")
    mapped = homogeneous(world) @ homography.T
    errors_px = np.hypot(*(lens.distorted(mapped[:, :2] / mapped[:, 2:]) - image).T)
    return homography, np.nan_to_num(errors_px, nan=1e4)


def _intrinsics(focal_px: np.ndarray | float, centre: np.ndarray) -> np.ndarray:
    matrix = np.diag([*np.broadcast_to(focal_px, 2), 1.0])
    matrix[:2, 2] = centre
    return matrix


def _upward(homography: np.ndarray, size: Size) -> np.ndarray:
    """The projection's column for height, from the focal length at which the floor's axes are square."""
    choices = []
    for widths in _FOCALS_WIDTHS:
        intrinsics = _intrinsics(widths * size[0], np.array(size) / 2)
        axes = _floor_axes(homography, size, widths)
        longer, shorter = np.linalg.svd(axes, compute_uv=False)
        cost = np.log(longer / shorter) + GEOMETRY.focal_prior_weight * abs(
            np.log(widths / GEOMETRY.usual_focal_widths)
        )
        choices.append((cost, intrinsics @ np.cross(*axes.T) / np.sqrt(longer * shorter)))
    return min(choices, key=lambda choice: choice[0])[1]


def from_people(corners: np.ndarray, later_feet: np.ndarray, later_s: np.ndarray, size: Size) -> Ground:
    """From the boxes of upright people, and where their feet are a little later.

    The tilt is that at which all are equally tall. The focal length is that at which they also walk as fast toward
    the camera as across its view.
    """
    centre = np.array(size) / 2
    feet = np.column_stack([corners[:, ::2].mean(axis=1), corners[:, 3]])
    choices = []
    for widths in _FOCALS_WIDTHS[::2]:
        focal_px = widths * size[0]
        tilt_rad, height_m, height_spread = _tilt_and_height(corners, centre[1], focal_px)
        sin, cos = np.sin(tilt_rad), np.cos(tilt_rad)
        pose = np.array([[1, 0, 0, 0], [0, -sin, -cos, height_m * cos], [0, cos, -sin, height_m * sin]])
        ground = Ground(_intrinsics(focal_px, centre) @ pose, RadialLens(), estimated=True)
        velocity = (ground.floor(later_feet) - ground.floor(feet)) / later_s[:, None]
        prior = GEOMETRY.focal_prior_weight * np.log(widths / GEOMETRY.usual_focal_widths) ** 2
        choices.append((_speed_spread(velocity) + height_spread + prior, ground))
    return min(choices, key=lambda choice: choice[0])[1]


def _tilt_and_height(corners: np.ndarray, centre_y: float, focal_px: float) -> tuple[float, float, float]:
    """The camera's tilt and height at which the people are most nearly equally tall, and their spread at that."""

    def slopes(y: np.ndarray) -> np.ndarray:
        """How steeply the ray through each pixel falls, at each tilt."""
        return np.tan(np.minimum(_TILTS_RAD[:, None] + np.arctan((y - centre_y) / focal_px), _STEEPEST_RAY_RAD))

    head, foot = slopes(corners[:, 1]), slopes(corners[:, 3])
    log_heights = np.log(np.maximum(1 - head / np.maximum(foot, 1e-3), 1e-3))  # In heights of the camera.
    medians = np.median(log_heights, axis=1)
    spreads = np.minimum(np.abs(log_heights - medians[:, None]), GEOMETRY.max_height_log_error).mean(axis=1)
    prior = GEOMETRY.tilt_prior_weight * np.abs(_TILTS_RAD - GEOMETRY.usual_tilt_rad)
    on_horizon = (foot < GEOMETRY.near_horizon_rad).mean(axis=1)
    best = int((spreads + prior + on_horizon).argmin())
    return _TILTS_RAD[best], TYPICAL_HEIGHT_M / np.exp(medians[best]), spreads[best]


def _speed_spread(velocity: np.ndarray) -> float:
    """How much the walkers' speeds differ. With too few walkers, it is the highest possible."""
    speed = np.hypot(*velocity.T)
    logs = np.log(speed[speed > GEOMETRY.min_walking_m_per_s])
    if len(logs) < GEOMETRY.min_walking_rows:
        return GEOMETRY.max_speed_log_error
    return float(np.minimum(np.abs(logs - np.median(logs)), GEOMETRY.max_speed_log_error).mean())
