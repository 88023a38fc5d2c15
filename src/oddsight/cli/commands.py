"""Each command parses its options, calls the public function of the same name, and says where the result is."""

from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer import Argument, Option

import oddsight
from oddsight.cli import research_commands, site_commands
from oddsight.cli.options import (
    NETWORK_OPTIONS,
    READING_OPTIONS,
    Causal,
    Command,
    Explain,
    Inputs,
    MethodSettings,
    PrivacyMode,
    Recognition,
    ReportFolder,
    Seed,
    with_options,
)
from oddsight.cli.terminal import as_json, say, say_table, terminal
from oddsight.core.settings import ALERTS_PER_DAY, Per
lazy from oddsight.core.time_axis import elapsed_words

_SUMMARY = "Oddsight learns what is normal for a fixed camera and explains what was not."
app = typer.Typer(help=_SUMMARY, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(site_commands.app)
app.add_typer(research_commands.app)
_EVENTS_SHOWN = 10


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"oddsight {version('oddsight')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    pass


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def scan(
    inputs: Inputs,
    output: ReportFolder,
    model: Annotated[list[Path] | None, Option(help="From `learn` or `teach`. Default: learn from the input.")] = None,
    alerts_per_day: Annotated[
        float | None,
        Option(help="The most alerts a day that normal footage raises.", show_default=f"{ALERTS_PER_DAY:g}"),
    ] = None,
    causal: Causal = False,
    privacy: PrivacyMode = "none",
    recognition: Recognition = True,
    explain: Explain = None,
    method: Annotated[str | None, Option(help="Trust a model that runs this module:Class.")] = None,
    settings: MethodSettings = None,
    attributes: Annotated[Path | None, Option(help="A table of facts about each camera, for context.")] = None,
    weather: Annotated[Path | None, Option(help="A table of the weather by date or time, for context.")] = None,
    **choices: Any,
) -> None:
    """Find and explain what was unusual."""
    with terminal() as listener:
        result = oddsight.scan(
            inputs,
            output,
            model=model,
            alerts_per_day=alerts_per_day,
            causal=causal,
            privacy=privacy,
            recognition=recognition,
            explain=explain,
            settings=settings,
            attributes=attributes,
            weather=weather,
            method=method,
            listener=listener,
            **choices,
        )
        for event in sorted(result.events, key=lambda event: -event.score)[:_EVENTS_SHOWN]:
            at = f"{event.time:%Y-%m-%d %H:%M:%S}" if event.time else elapsed_words(event.start)
            say(f"  {event.clip} at {at}, {event.kind}: {event.reason}")
        count = len(result.events)
        say(f"{count} event{'s' * (count != 1)}. Report: {(output / 'report.html').absolute()}")


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def track(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="A .parquet, .csv or MOT .txt file.")],
    causal: Causal = False,
    **choices: Any,
) -> None:
    """Follow the people, cycles, vehicles and bags in videos."""
    with terminal() as listener:
        oddsight.track(inputs, output, causal=causal, listener=listener, returning=False, **choices)
        say(f"Tracks: {output}")


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def forecast(
    inputs: Inputs,
    model: Annotated[Path, Option(help="A model from `learn --method dcmu`.")],
    output: Annotated[Path, Option("--output", "-o", help="A .parquet file.")],
    **choices: Any,
) -> None:
    """Forecast where each object goes next, and how sure that is."""
    with terminal() as listener:
        oddsight.forecast(inputs, output, model=model, listener=listener, returning=False, **choices)
        say(f"Forecasts: {output}")


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def learn(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model's folder.")],
    method: Annotated[
        str | None,
        Option(help="density, tsgad, track-vae, dcmu, speed, z-score, or your module:Class.", show_default="density"),
    ] = None,
    model: Annotated[Path | None, Option(help="Go on from this model.")] = None,
    settings: MethodSettings = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model.", show_default="0")] = None,
    validation: Annotated[list[Path] | None, Option(help="Footage or tracks to check the learning on.")] = None,
    validation_labels: Annotated[Path | None, Option(help="Labels for the validation set.")] = None,
    **choices: Any,
) -> None:
    """Learn what is normal from normal footage."""
    with terminal() as listener:
        folder = oddsight.learn(
            inputs,
            output,
            method=method,
            model=model,
            settings=settings,
            seed=seed,
            validation=validation,
            validation_labels=validation_labels,
            listener=listener,
            **choices,
        )
        say(f"Model: {folder}")


@app.command(cls=Command)
@with_options(NETWORK_OPTIONS)
def teach(
    examples: Annotated[Path, Argument(help="A sub-folder of clips for each class, or pictures with YOLO boxes.")],
    output: Annotated[Path, Option("--output", "-o", help="The model's folder.")],
    method: Annotated[str, Option(help="xclip, ircsn, tpn, cgru or c3d; owlvit for boxes.")] = "xclip",
    settings: MethodSettings = None,
    seed: Seed = 0,
    **choices: Any,
) -> None:
    """Teach it to recognise your own classes."""
    with terminal() as listener:
        taught = oddsight.teach(
            examples, output, method=method, settings=settings, seed=seed, listener=listener, **choices
        )
        say(f"On the examples that were held out:\n{as_json(taught.metrics)}\nModel: {taught.folder}")


@app.command(cls=Command)
@with_options(NETWORK_OPTIONS)
def recognize(
    inputs: Annotated[list[Path], Argument(help="Clips, pictures and folders.", metavar="FILE...")],
    output: Annotated[Path, Option("--output", "-o", help="A .csv file.")],
    model: Annotated[Path | None, Option(help="A model from `teach`. Default: the built-in classes.")] = None,
    site: Annotated[Path | None, Option(help="A site file, whose phrases are looked for too.")] = None,
    per: Annotated[Per, Option(help="A row for each file, or for each two seconds or so.")] = "video",
    boxes: Annotated[Path | None, Option(help="A .csv file for the objects in the pictures.")] = None,
    explain: Explain = None,
    settings: MethodSettings = None,
    **choices: Any,
) -> None:
    """Name what each clip or picture shows."""
    with terminal() as listener:
        table = oddsight.recognize(
            inputs,
            output,
            model=model,
            site=site,
            per=per,
            boxes=boxes,
            explain=explain,
            settings=settings,
            listener=listener,
            **choices,
        )
        counts = table["label"].value_counts(sort=True).rows()
        say(f"{', '.join(f'{count} {label}' for label, count in counts)}. Table: {output}")


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def flows(
    inputs: Inputs,
    output: ReportFolder,
    routes: Annotated[int | None, Option(help="How many routes. Default: chosen for each camera.")] = None,
    privacy: PrivacyMode = "none",
    **choices: Any,
) -> None:
    """Show how a space is used: routes, dwell, counts and heat maps."""
    with terminal() as listener:
        found = oddsight.flows(inputs, output, routes=routes, privacy=privacy, listener=listener, **choices).routes
        count = found.drop_nulls("route").n_unique(["camera", "route"])
        say(f"{count} route{'s' * (count != 1)}. Report: {(output / 'report.html').absolute()}")


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def calibrate(
    source: Annotated[Path, Argument(help="A video or a picture from the camera.")],
    output: Annotated[Path, Option("--output", "-o", help="The picture to write.")] = Path("calibration.png"),
    **choices: Any,
) -> None:
    """Check a calibration: its error in metres, and a one-metre grid on a frame."""
    with terminal() as listener:
        result = oddsight.calibrate(source, output, listener=listener, **choices)
        for number, point in enumerate(result.points.iter_rows(named=True), start=1):
            say(f"  point {number} at ({point['u']:g}, {point['v']:g}): {point['error_m']:.3f} m off")
        if len(result.points):
            say(f"Mean error: {result.points['error_m'].to_numpy().mean():.3f} m")
        if len(held_out := result.points["held_out_error_m"].drop_nulls().to_numpy()):
            say(f"Mean error of a point left out of the fit: {held_out.mean():.3f} m")
        elif len(result.points):
            say("Four points always fit. Mark a fifth to measure the error.")
        origin = "Estimated from the people, the" if result.estimated else "The"
        say(f"{origin} camera is {result.camera_height_m:.1f} m above the floor. Grid: {output}")


@app.command(cls=Command)
def models(
    fetch: Annotated[Path | None, Option(help="Put them all in this folder, for a computer with no internet.")] = None,
) -> None:
    """List the pretrained networks, with their origins and licences."""
    with terminal() as listener:
        say_table(oddsight.models(fetch, listener=listener))
