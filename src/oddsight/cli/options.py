"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from oddsight.core.settings import Device, Explanation, Privacy

Inputs = Annotated[
    list[Path],
    typer.Argument(help="Videos, folders, track files, or a site file for its stored tracks.", metavar="INPUT..."),
]
Causal = Annotated[bool, typer.Option("--causal", help="Use and learn from no later frame, as a live camera must.")]
PrivacyMode = Annotated[Privacy, typer.Option(help="Blur people, or draw no source pixels at all.")]
Explain = Annotated[Explanation | None, typer.Option(help="Draw what the network looked at in what it recognised.")]
Recognition = Annotated[
    bool, typer.Option(help="Look for fights, fire, smoke, firearms, falls, collisions, objects and phrases.")
]
Seed = Annotated[int, typer.Option(help="The same seed gives the same model.")]
ReportFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder for the report and the tables.")]
Source = Annotated[Path, typer.Argument(help="A scan's result folder, or a site file.")]
Port = Annotated[int, typer.Option(help="Of the review page.")]
Host = Annotated[str, typer.Option(help="0.0.0.0 opens the page to the network.")]
TlsCertificate = Annotated[Path | None, typer.Option(help="A certificate in PEM, for HTTPS.")]
TlsKey = Annotated[Path | None, typer.Option(help="Its private key.")]
TrustedProxy = Annotated[str | None, typer.Option(help="The address or network of a proxy in front of the page.")]


def pairs(text: str) -> dict[str, str]:
    """Parse `a=1,b=2`."""
    parts = [part.partition("=") for part in text.split(",") if part.strip()]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise typer.BadParameter("write it as name=value,name=value")
    return {name.strip().lower(): value.strip() for name, _, value in parts}


MethodSettings = Annotated[
    Any, typer.Option("--set", parser=pairs, metavar="PAIRS", help="The method's own settings: branch=pose,size=paper.")
]


def _option(name: str, kind: Any, text: str, *flags: str, default: Any = None, **more: Any) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, help=text, rich_help_panel="Reading the input", **more)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


TABLE_OPTIONS = [
    _option("columns", Any, "A track file's own names: track=id,time=stamp.", parser=pairs, metavar="PAIRS"),
    _option("fps", float | None, "The frame rate of a track file or video that has no times."),
    _option("time_format", str | None, "How file names or a time column spell dates: %d%m%Y_%H%M%S."),
    _option("timezone", str | None, "The zone of such times: Europe/Rome. Default: the site's, or this computer's."),
]
NETWORK_OPTIONS = [
    _option("detector", str | None, "A transformers detector on the hub or in a folder, or a YOLO ONNX file."),
    _option("pose", str | None, "A BlazePose .tflite file, or ViTPose on the hub or in a folder."),
    _option("no_pose", bool, "Use no skeletons.", "--no-pose", default=False),
    _option("device", Device, "Where networks run and train.", default="cpu"),
]
READING_OPTIONS = [
    _option("site", Path | None, "A site file (TOML)."),
    _option("camera", str | None, "Take all the input to be from this one camera."),
    _option("cluster", str | None, "A Dask scheduler to run on: tcp://host:8786."),
    _option("since", str | None, "Use only the input from this date or time on: 2026-03-01T14:30."),
    _option("until", str | None, "And only that before this one."),
    *NETWORK_OPTIONS,
    *TABLE_OPTIONS,
]


class Command(typer.core.TyperCommand):
    """A command that refuses a repeated option, where the parser would silently keep the last value.

    Options of the form `name=value,...` may be repeated, and their pairs add up.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        single = [one for one in self.params if one.param_type_name == "option" and not (one.multiple or one.is_flag)]  # type: ignore[attr-defined]
        parser = self.make_parser(ctx)
        for option in single:
            parser.add_option(option, option.opts, option.name, action="append")  # type: ignore[arg-type]
        given = parser.parse_args(list(args))[0]
        for option in single:
            values = list(dict.fromkeys(given.get(option.name or "") or ()))
            if len(values) > 1 and option.metavar != "PAIRS":
                raise typer.BadParameter("it is given twice, and takes one value", param_hint=option.opts[0])
            if len(values) > 1:
                end = args.index("--") if "--" in args else len(args)
                args = [*args[:end], option.opts[0], ",".join(values), *args[end:]]
        return super().parse_args(ctx, args)


def with_options(shared: list[inspect.Parameter]) -> Callable[[Any], Any]:
    """Show Typer these options in place of a command's `**choices`."""

    def extend(command: Any) -> Any:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]

        @functools.wraps(command)
        def run(**values: Any) -> None:
            if "pose" in values:
                if values["pose"] and values["no_pose"]:
                    raise typer.BadParameter("give --pose or --no-pose, not both")
                values["pose"] = not values.pop("no_pose") and (values["pose"] or True)
            command(**values)

        run.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return run

    return extend
