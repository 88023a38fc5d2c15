"""The `convert` function."""

from collections.abc import Sequence
from pathlib import Path

from oddsight.api.options import AnyPath, path_list
from oddsight.api.outputs import output_folder
from oddsight.core.errors import InputError
from oddsight.evaluation.public_sets import CONVERTERS, Download
from oddsight.formats.atomic import staged_folder


def convert(name: str, folders: AnyPath | Sequence[AnyPath], output: AnyPath) -> Path:
    """Convert a public data set from the form in which its authors publish it.

    Args:
        name: The set, such as "hr-shanghaitech". docs/public-sets.md lists them, and where to get each.
        folders: Where its downloads were unpacked.
        output: A new or empty folder.

    Returns:
        That folder, with tracks or videos, and labels.

    Example:
        >>> oddsight.convert("hr-avenue", "downloads/data", "data/hr-avenue")
    """
    if name.lower() not in CONVERTERS:
        raise InputError(f"unknown data set {name!r}; choose from {', '.join(CONVERTERS)}")
    sources = path_list(folders)
    for source in sources:
        if not source.is_dir():
            raise InputError(f"{source}: {'unpack it first' if source.exists() else 'no such folder'}")
    target = output_folder(output)
    if target.exists() and any(target.iterdir()):
        raise InputError(f"{target}: the folder is not empty; choose another output")
    with staged_folder(target) as staging:
        CONVERTERS[name.lower()](Download(sources), staging)
    return target
