"""Fills the HTML templates. Every value is escaped."""

import re
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from oddsight.core.tracks import duration_words
from oddsight.formats.result_folder import MEDIA


def write_page(folder: Path, template: str, **values: Any) -> None:
    (folder / "report.html").write_text(rendered(template, media=MEDIA, **values), encoding="utf-8")


def rendered(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddsight.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "duration": duration_words,
        "counted": _counted,
        "heading": _heading,
        "cell": _cell,
    }
    return environment.get_template(template).render(shared=_shared, **values)


def _shared(name: str) -> Markup:
    """A file of the app's. A page on disk may import no module, so they are put one after another."""
    text = (resources.files("oddsight.report") / "shared" / name).read_text("utf-8")
    return Markup(re.sub(r"(?m)^import .*\n|^export ", "", text))


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _heading(column: str) -> str:
    return (column[:-2] + " (s)" if column.endswith("_s") else column).replace("_", " ").capitalize()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 1 or not value else f"{value:.2g}"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "" if value is None else str(value)
