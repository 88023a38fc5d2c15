"""What `watch` needs of a site file, beyond its being well formed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from oddsight.analysers.trajectory import Forecaster, Model
from oddsight.core.errors import SettingError
from oddsight.core.frame import Size
from oddsight.formats.site_file import SiteFile
from oddsight.formats.site_scaling import has_same_shape
from oddsight.formats.video import Video
from oddsight.live.camera import Camera
from oddsight.live.camera_plan import CameraPlan, Plans
from oddsight.live.destinations import destinations_of
from oddsight.pipeline.networks import Networks
from oddsight.store.secrets import expanded

MOST_CAMERAS = 256


def check_site(
    site: SiteFile, plans: Plans, running: Mapping[str, Camera], models: Sequence[Model], networks: Networks
) -> None:
    if len(plans) > MOST_CAMERAS:
        raise SettingError(f"{site.path}: cameras: there may be at most {MOST_CAMERAS}")
    destinations_of(site, lambda event: None)
    if site.site.watch.database:
        expanded(site.site.watch.database, site, "watch.database")
    forecasts = any(isinstance(model, Forecaster) for model in models)
    for name, plan in plans.items():
        if size := _size_to_fit(site, name, plan, running.get(name)):
            site.check_size(name, size)
        calibrated = site.ground(name, size)
        for key, rule in site.site.cameras[name].rules():
            if rule.units == "metres" and not calibrated:
                raise site.error(name, key, "it is in metres, which needs a calibration under `ground`")
            if getattr(rule, "approach_chance", None) and not forecasts:
                raise site.error(name, f"{key}.approach_chance", "it needs a dcmu model in watch.models")
            if getattr(rule, "kind", None) == "protected" and not networks.pose:
                raise site.error(name, key, "it needs a pose model, to see hands")


def _size_to_fit(site: SiteFile, name: str, plan: CameraPlan, camera: Camera | None) -> Size | None:
    """The resolution that the camera's drawing is for, as far as that is known yet."""
    entry = site.site.cameras[name]
    if camera:
        is_redrawn = entry.pixel_points() != camera.site.site.cameras[name].pixel_points()
        return entry.size or (camera.feed.size if is_redrawn else None)
    if not isinstance(plan.source, Path):
        return entry.size
    with Video(plan.source) as video:
        # A drawing follows a picture of the same shape. One of another shape is then refused.
        return entry.size if entry.size and has_same_shape(entry.size, video.size) else video.size
