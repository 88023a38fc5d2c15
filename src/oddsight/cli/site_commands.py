"""The commands for live cameras, and for what a site or a scan has stored."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import oddsight
from oddsight.cli.options import (
    NETWORK_OPTIONS,
    Command,
    Host,
    Port,
    Recognition,
    Source,
    TlsCertificate,
    TlsKey,
    TrustedProxy,
    with_options,
)
from oddsight.cli.terminal import say, say_table, terminal
from oddsight.core.settings import PORT, Role

app = typer.Typer()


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
