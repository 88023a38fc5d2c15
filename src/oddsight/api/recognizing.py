"""The `recognize` verb."""

from pathlib import Path
from typing import Any, Unpack

import polars as pl

from oddsight.api.options import AnyPath, NetworkChoices, Paths, checked, networks_from, output_path, path_list
from oddsight.core.errors import InputError, SettingError
from oddsight.core.listener import Listener
from oddsight.core.settings import Explanation, Per
from oddsight.formats.atomic import staged_file
from oddsight.formats.tables import write_csv
from oddsight.pipeline.inputs import clip_names, printable


def recognize(
    inputs: Paths, output: AnyPath | None = None, *, model: AnyPath | None = None, site: AnyPath | None = None,
    per: Per = "video", boxes: AnyPath | None = None, explain: Explanation | None = None,
    settings: dict[str, Any] | None = None, listener: Listener | None = None, **choices: Unpack[NetworkChoices],
) -> pl.DataFrame:  # fmt: skip
    """Name what each clip or picture shows: a row with `file`, `label`, and a probability for each class.

    `boxes` is a CSV file for the objects in the pictures. Explanations go to a folder beside `output`.
    """
    from oddsight.formats.site_file import read_site
    from oddsight.pipeline import clips, recognizing
    from oddsight.recognition.objects import WHOLE_PX, ObjectJudge
    from oddsight.recognition.repertoire import Repertoire
    from oddsight.recognition.taught.model import Taught

    listener, networks, files = listener or Listener(), networks_from(choices), _files(path_list(inputs))
    target, box_target = (None if path is None else _csv(path, files) for path in (output, boxes))
    per_sequence = checked(per, Per, "--per") == "sequence"
    if explain and not (checked(explain, Explanation, "--explain") and target):
        raise InputError("--explain needs an output, beside which it draws")
    if settings and not model:
        raise InputError("--set changes the settings of a --model")
    taught = Taught(Path(model), settings or {}, networks.encoders) if model else None
    phrases = tuple(read_site(Path(site)).site.every_phrase()) if site else ()
    repertoire = (
        Repertoire(networks.encoders, (), (), (taught,)) if taught else Repertoire(networks.encoders, phrases=phrases)
    )
    judge = taught.objects if taught and taught.objects else ObjectJudge(networks.encoders, ("fire", "firearm"))
    rows, found, rejected = list[dict[str, Any]](), [], []
    with listener.task("Recognising", len(files)) as report:
        for done, (file, stem) in enumerate(clip_names(files).items(), start=1):
            try:
                if taught and taught.method != "owlvit":
                    result = recognizing.by_taught(file, taught, networks, per_sequence)
                else:
                    result = recognizing.by_spotters(file, repertoire, networks, per_sequence)
            except SettingError:
                raise
            except InputError as error:
                rejected.append(str(error))
                continue
            rows += [{"file": printable(str(file))} | row for row in result.rows]
            if box_target and clips.is_still(file):
                side_px = taught.settings.size_px if taught and taught.method == "owlvit" else WHOLE_PX
                found.append(
                    recognizing.found_boxes(file, judge, side_px).select(
                        pl.lit(rows[-1]["file"]).alias("file"), pl.all()
                    )
                )
            if explain and target and result.best:
                from oddsight.pipeline.explaining import explain as explained
                from oddsight.report.explanations import write_explanation

                (folder := target.with_name(f"{target.stem}-why")).mkdir(parents=True, exist_ok=True)
                t, look = result.best
                why = explained(file, t, look.kind, look.box, explain, repertoire, networks)
                write_explanation(folder / stem.replace("/", "_"), why, explain, "none")
            report(done)
    if not rows:
        raise InputError("\n".join(rejected) or "no input was given")
    if box_target and not found:
        raise InputError("--boxes is for pictures, and there is none")
    for message in rejected:
        listener.reject(message)
    table = pl.DataFrame(rows)
    for path, content in ((target, table), (box_target, pl.concat(found) if found else table)):
        if path:
            with staged_file(path) as staging:
                write_csv(content.with_columns(pl.col(pl.Float64).round_sig_figs(6)), staging)
    return table


def _files(paths: list[Path]) -> list[Path]:
    from oddsight.formats.examples import media_in

    files = []
    for path in paths:
        if not (found := media_in(path) if path.is_dir() else [path]):
            raise InputError(f"{path}: no clip or picture in this folder")
        files += found
    return list({file.absolute(): file for file in files}.values())


def _csv(output: AnyPath, inputs: list[Path]) -> Path:
    path = output_path(output, inputs, folder=False)
    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the output must end in .csv")
    return path
