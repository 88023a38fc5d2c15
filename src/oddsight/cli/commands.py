"""Each command parses its options, calls the public function of the same name, and says where the result is."""

import json
import logging
from pathlib import Path
from typing import Annotated, Any
lazy from importlib.metadata import version

import typer
from typer import Argument, Option

import oddsight
from oddsight.cli.options import (
    NETWORK_OPTIONS,
    READING_OPTIONS,
    TABLE_OPTIONS,
    Causal,
    Command,
    Explain,
    Host,
    Inputs,
    MethodSettings,
    Port,
    PrivacyMode,
    Recognition,
    ReportFolder,
    Seed,
    Source,
    TlsCertificate,
    TlsKey,
    TrustedProxy,
    with_options,
)
from oddsight.cli.terminal import say, say_table, terminal
from oddsight.core.settings import ALERTS_PER_DAY, FALSE_ALERTS_PER_HOUR, PORT, Per, Role
lazy from oddsight.core.time_axis import elapsed_words

_SUMMARY = "Oddsight learns what is normal for a fixed camera and explains what was not."
app = typer.Typer(help=_SUMMARY, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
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
@with_options(NETWORK_OPTIONS)
def watch(
    site: Annotated[Path | None, Argument(help="The site file. Default: site.toml, made if there is none.")] = None,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    tls_cert: TlsCertificate = None,
    tls_key: TlsKey = None,
    trusted_proxy: TrustedProxy = None,
    speed: Annotated[
        float, Option(help="Play files this many times as fast, and drop no frame; inf for the most.")
    ] = 1.0,
    recognition: Recognition = True,
    **choices: Any,
) -> None:
    """Watch live cameras: store and send their events, and serve the review page."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("oddsight").addHandler(handler)
    with terminal() as listener:
        oddsight.watch(
            site,
            port=port,
            host=host,
            tls_cert=tls_cert,
            tls_key=tls_key,
            trusted_proxy=trusted_proxy,
            speed=speed,
            recognition=recognition,
            listener=listener,
            **choices,
        )


@app.command(cls=Command)
def review(
    source: Source,
    port: Port = PORT,
    host: Host = "127.0.0.1",
    tls_cert: TlsCertificate = None,
    tls_key: TlsKey = None,
    trusted_proxy: TrustedProxy = None,
) -> None:
    """Serve the review page on what is stored: judge events, play footage, and export it."""
    with terminal() as listener:
        oddsight.review(
            source,
            port=port,
            host=host,
            tls_cert=tls_cert,
            tls_key=tls_key,
            trusted_proxy=trusted_proxy,
            listener=listener,
        )


@app.command(cls=Command)
def export(
    source: Source,
    output: Annotated[Path, Option("--output", "-o", help="A .zip file.")],
    since: Annotated[str, Option(help="2026-03-01T23:38, or 23:38 if that is clear. With no date: 1:30.")],
    until: Annotated[str, Option(help="The same.")],
    camera: Annotated[str | None, Option(help="Default: the only one.")] = None,
    keep: Annotated[list[str] | None, Option(help="Blur everyone but this track. Repeat it.")] = None,
) -> None:
    """Write a stretch of footage as one video, with its events and checksums."""
    with terminal() as listener:
        made = oddsight.export(
            source, output, since=since, until=until, camera=camera, keep=keep or (), listener=listener
        )
        how = "Encoded anew" if made["re_encoded"] else "Copied with no re-encoding"
        say(f"{how}, from {made['parts'][0]['since']} to {made['parts'][-1]['until']}. Export: {output}")


@app.command(cls=Command)
def search(
    source: Source,
    text: Annotated[str, Argument(help='Such as "a person in a red jacket". Default: list by time.')] = "",
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file. Default: print the rows.")] = None,
    like: Annotated[Path | None, Option(help="A picture of the person or vehicle to find.")] = None,
    camera: Annotated[str | None, Option(help="Only at this camera.")] = None,
    label: Annotated[str | None, Option(help="Only this class: person, car.")] = None,
    zone: Annotated[str | None, Option(help="Only those who were in this zone.")] = None,
    colour: Annotated[str | None, Option(help="Only those whose upper half is of this colour.")] = None,
    direction: Annotated[str | None, Option(help="left, right, up, down or still, in the picture.")] = None,
    since: Annotated[str | None, Option(help="From this date or time on: 2026-03-01T14:30.")] = None,
    until: Annotated[str | None, Option(help="And before this one.")] = None,
    limit: Annotated[int, Option(help="The most rows.")] = 100,
) -> None:
    """Find who was seen, by words, a picture, a place or a time."""
    with terminal() as listener:
        table = oddsight.search(
            source,
            text,
            output,
            like=like,
            camera=camera,
            label=label,
            zone=zone,
            colour=colour,
            direction=direction,
            since=since,
            until=until,
            limit=limit,
            listener=listener,
        )
        if output:
            say(f"{len(table)} track{'s' * (len(table) != 1)}. Table: {output}")
        else:
            say_table(table)


@app.command(cls=Command)
def user(
    site: Source,
    name: Annotated[str, Argument(help="A new user, or one whose password is lost.")],
    role: Annotated[Role | None, Option(help="Default: as it was, or viewer.")] = None,
) -> None:
    """Add a user of the review page, or reset one, and print the new password."""
    with terminal():
        say(oddsight.user(site, name, role=role))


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
        say(f"On the examples that were held out:\n{_as_json(taught.metrics)}\nModel: {taught.folder}")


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
@with_options(TABLE_OPTIONS)
def evaluate(
    result: Annotated[Path, Argument(help="A scan's folder, or a table of tracks, frame scores or forecasts.")],
    labels: Annotated[Path, Argument(help="Labelled incidents, boxes, frames or people, or the true tracks.")],
    false_alerts_per_hour: Annotated[
        float | None, Option(help="The rate for event recall.", show_default=f"{FALSE_ALERTS_PER_HOUR:g}")
    ] = None,
    ignore_smaller: Annotated[float, Option(help="Skip boxes under this share of the least labelled height.")] = 0.0,
    plot: Annotated[Path | None, Option(help="An .svg file for a forecast's reliability plot.")] = None,
    **choices: Any,
) -> None:
    """Measure a result against labels, and print the metrics as JSON."""
    with terminal():
        metrics = oddsight.evaluate(
            result,
            labels,
            false_alerts_per_hour=false_alerts_per_hour,
            ignore_smaller=ignore_smaller,
            plot=plot,
            **choices,
        )
        say(_as_json(metrics))


@app.command(cls=Command)
@with_options(READING_OPTIONS)
def compare(
    test: Inputs,
    labels: Annotated[Path, Option(help="Which frames of the input are anomalous.")],
    train: Annotated[list[Path] | None, Option(help="Normal footage or tracks for the methods to learn from.")] = None,
    method: Annotated[list[str] | None, Option(help="A method's name, or your module:Class. Repeat it.")] = None,
    scores: Annotated[list[Path] | None, Option(help="A table of outside scores. Repeat it.")] = None,
    seeds: Annotated[int | None, Option(help="How many times each method learns.", show_default="3")] = None,
    causal: Causal = False,
    output: Annotated[Path | None, Option("--output", "-o", help="A .csv file for the table.")] = None,
    **choices: Any,
) -> None:
    """Compare methods and outside scores on labelled frames, with the same smoothing."""
    with terminal() as listener:
        table = oddsight.compare(
            test,
            labels,
            output,
            train=train,
            methods=method or (),
            scores=scores,
            seeds=seeds,
            causal=causal,
            listener=listener,
            **choices,
        )
        say_table(table)


@app.command(cls=Command)
def models(
    fetch: Annotated[Path | None, Option(help="Put them all in this folder, for a computer with no internet.")] = None,
) -> None:
    """List the pretrained networks, with their origins and licences."""
    with terminal() as listener:
        say_table(oddsight.models(fetch, listener=listener))


def _as_json(metrics: dict[str, Any]) -> str:
    return json.dumps(
        {name: round(value, 4) if isinstance(value, float) else value for name, value in metrics.items()}, indent=1
    )
