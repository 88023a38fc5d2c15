"""Puts a camera's recordings on the ground, and under its entry in the site file."""

from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from oddsight.core.frame import Size
from oddsight.core.tracks import Recording, Tracks, has_metres
from oddsight.geometry.earth import LocalMap
from oddsight.geometry.ground import Ground
from oddsight.perception import placing

if TYPE_CHECKING:
    from oddsight.formats.site_file import SiteFile


def sited(recordings: list[Recording], site: "SiteFile | None", causal: bool, cautions: list[str]) -> list[Recording]:
    name = recordings[0].camera
    camera = site.site.cameras.get(name) if site else None
    sizes = sorted({clip.size for recording in recordings for clip in recording.clips if clip.size})
    ground = None
    if site and camera:
        cautions += filter(None, (site.check_size(name, size) for size in sizes))
        if len(sizes) > 1 and camera.pixel_points():
            raise site.error(name, "size", f"its footage comes in several resolutions: {sizes}")
        ground = site.ground(name, sizes[0] if sizes else None)
    if ground is None and not causal and len(sizes) == 1 and all(recording.clips[0].video for recording in recordings):
        ground = placing.estimated_ground([recording.tracks for recording in recordings], sizes[0])
    recordings = [_on_ground(recording, ground, causal) for recording in recordings]
    if not (site and camera):
        return recordings
    from oddsight.rules import regions

    for index, recording in enumerate(recordings):
        tracks = recording.tracks
        if problem := regions.unusable(camera, tracks):
            raise site.error(name, *problem)
        cautions += [
            text
            for key, cause in regions.limited(camera, tracks)
            if (text := str(site.error(name, key, cause))) not in cautions
        ]
        if (origin := camera.ground.origin) and has_metres(tracks) and "lat" not in tracks.columns:
            degrees = LocalMap(**origin.model_dump()).degrees(tracks.select("x", "y").to_numpy())
            tracks = tracks.with_columns(pl.DataFrame(degrees, ["lat", "lon"], orient="row").fill_nan(None))
        recordings[index] = replace(recording, tracks=regions.without_ignored(camera, tracks, site.site.timezone))
    return recordings


def with_estimated_metres(recordings: list[Recording]) -> list[Recording]:
    """For a camera whose track files have boxes alone."""
    boxed = [recording.tracks for recording in recordings if "x1" in recording.tracks.columns]
    if not boxed or any("x" in tracks.columns for tracks in boxed):
        return recordings
    ground = placing.estimated_ground(boxed, recordings[0].clips[0].size or _extent(boxed))
    return [_on_ground(recording, ground, causal=False) for recording in recordings]


def _extent(tables: list[Tracks]) -> Size:
    width, height = (max(tracks[edge].to_numpy().max(initial=1) for tracks in tables) for edge in ("x2", "y2"))
    return round(width), round(height)


def _on_ground(recording: Recording, ground: Ground | None, causal: bool) -> Recording:
    """Metres that a track file brings stand."""
    tracks = recording.tracks
    if ground is None or has_metres(tracks) or (ground.estimated and tracks.is_empty()):
        return recording
    return replace(recording, tracks=placing.placed(tracks, ground, causal), ground=ground)
