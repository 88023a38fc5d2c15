"""The `flows` function."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import polars as pl

from oddsight.api.options import AnyPath, Paths, ReadingChoices, checked, path_list, reading_from, running
from oddsight.api.outputs import output_results
from oddsight.api.unused_options import refuse_unused
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import Privacy
from oddsight.core.time_axis import zone_of
from oddsight.formats.spill_store import ConfirmedRecordings
from oddsight.formats.tables import write_csv
from oddsight.insight import counts
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import find_inputs
lazy from oddsight.core.site import Camera
lazy from oddsight.insight.routes import MOST_ROUTES
lazy from oddsight.report.flows_page import write_flows_report
lazy from oddsight.workflows.flows import CameraFlows, camera_flows


@dataclass(frozen=True)
class Flows:
    routes: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    """By the name of their CSV file."""
    report: Path | None


def flows(
    inputs: Paths,
    output: AnyPath | None = None,
    *,
    routes: int | None = None,
    privacy: Privacy = "none",
    listener: Listener | None = None,
    **choices: Unpack[ReadingChoices],
) -> Flows:
    """Show how a space is used: routes, dwell, counts and heat maps.

    Args:
        inputs: Videos, folders, track files, track tables, or a site file for its stored tracks.
        output: A folder for the report and the tables.
        routes: How many routes to find. By default the number is chosen for each camera.
        privacy: "blur" blurs the people in the report, and "skeleton" draws no source pixels.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The reading, network and table options that `help(oddsight)` lists.

    Returns:
        An object with the table of each track's route as `routes`, the other `tables` by name, and the path of
        the `report`.

    Example:
        >>> result = oddsight.flows("export/", "flows", site="site.toml")
        >>> print(result.tables["lines"])
    """
    if routes is not None and not 1 <= routes <= MOST_ROUTES:
        raise InputError(f"--routes must be from 1 to {MOST_ROUTES}")
    paths, listener, privacy = path_list(inputs), listener or Listener(), checked(privacy, Privacy, "--privacy")
    reading = reading_from(choices, paths=paths)
    given = find_inputs(paths, reading.tables)
    target = None if output is None else output_results(output, "flows", given.names)
    refuse_unused(choices, reading.tables, [given])
    with running(reading, choices) as reading:
        loaded = footage.load(given, reading, listener)
        entries = loaded.site.cameras if loaded.site else {}
        cameras: list[CameraFlows] = []
        hourly, zone = [], zone_of((clip for one in loaded.spilled for clip in one.outline.clips), reading.tables.zone)
        with listener.task("Finding routes", len(loaded.cameras)) as report:
            jobs = (
                (ConfirmedRecordings(some), entries.get(name, Camera()), routes, zone)
                for name, some in loaded.cameras.items()
            )
            for done, (found, own_hours) in enumerate(reading.workers.map(camera_flows, jobs), start=1):
                cameras += filter(None, [found])
                hourly.append(own_hours)
                report(done)
    tables = {
        name: pl.concat(
            [one.tables[name].select(pl.lit(one.name).alias("camera"), pl.all()) for one in cameras],
            how="diagonal_relaxed",
        )
        for name in (cameras[0].tables if cameras else ())
    }
    tables["counts"] = counts.for_users(pl.concat(hourly), zone)
    nobody = pl.DataFrame(schema={"camera": pl.String, "clip": pl.String, "track": pl.Int32, "route": pl.Int32})
    result = Flows(tables.pop("routes", nobody), tables, target.path / "report.html" if target else None)
    if target:
        with target.writing() as staging:
            result.routes.write_parquet(staging / "routes.parquet")
            for name, table in tables.items():
                write_csv(table, staging / f"{name}.csv")
            write_flows_report(
                staging, cameras, counts.summaries(pl.concat(hourly), zone), loaded, reading.site, privacy
            )
    return result
