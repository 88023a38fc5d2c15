"""Changes single values in TOML text, and leaves every other line as it is.

tomlkit alone counts the comments above a table as the end of the table before, and so moves or deletes them. Here it
only ever edits one statement.
"""

import copy
import re
import tomllib
from collections.abc import MutableMapping, MutableSequence
from dataclasses import dataclass
from typing import Any, Literal

import tomlkit

Keys = tuple[str | int, ...]
"""A path into the document. A number is a place in an array."""
_KEY = r"""(?:[A-Za-z0-9_-]+|"(?:[^"\\]|\\.)*"|'[^']*')"""
_KEYS = re.compile(rf"(\s*\[{{0,2}}\s*)({_KEY}(?:\s*\.\s*{_KEY})*)(.*)", re.S)


@dataclass
class _Statement:
    text: str
    kind: Literal["note", "header", "value"]
    """A note is a comment or an empty line."""
    table: Keys
    path: Keys


def _keys_in(text: str) -> Keys:
    keys, inner = [], tomllib.loads(f"{text} = 0")
    while isinstance(inner, dict):
        ((key, inner),) = inner.items()
        keys.append(key)
    return tuple(keys)


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys if isinstance(key, str))


def _is_whole(statement: str) -> bool:
    try:
        tomllib.loads(statement)
    except tomllib.TOMLDecodeError:
        return False
    return True


def _statements(text: str) -> list[_Statement]:
    statements, table, counts, pending = list[_Statement](), Keys(), dict[Keys, int](), ""
    for line in re.findall(r"[^\n]*\n", text if text.endswith("\n") or not text else f"{text}\n"):
        if not _is_whole(pending := pending + line):
            continue
        if not (parts := _KEYS.fullmatch(pending)):
            statements.append(_Statement(pending, "note", table, ()))
        elif "[" in parts[1]:
            table, keys = (), _keys_in(parts[2])
            for depth, key in enumerate(keys, start=1):
                table += (key,)
                if "[[" in parts[1] and depth == len(keys):
                    counts[table] = counts.get(table, -1) + 1
                table += (counts[table],) if table in counts else ()
            statements.append(_Statement(pending, "header", table, table))
        else:
            statements.append(_Statement(pending, "value", table, table + _keys_in(parts[2])))
        pending = ""
    return statements


def _starts_with(path: Keys, prefix: Keys) -> bool:
    return path[: len(prefix)] == prefix


def value_at(document: Any, path: Keys) -> Any:
    """None if there is none."""
    try:
        for key in path:
            document = document[key]
    except KeyError, IndexError, TypeError:
        return None
    return document


def with_value(text: str, path: Keys, value: Any) -> str:
    """None, or an empty table or array, takes the key out. A number one past an array's end adds to it."""
    present = value_at(tomllib.loads(text), path)
    value = _without_blanks(value)
    if value == present or (value is None and _without_blanks(present) is None):
        return text
    if isinstance(value, dict) and isinstance(present, dict):
        for key in dict.fromkeys([*value, *present]):  # What is new comes first, so that no table is empty meanwhile.
            text = with_value(text, (*path, key), value.get(key))
        return text
    statements = _statements(text)
    if holder := next((one for one in statements if one.kind == "value" and _starts_with(path, one.path)), None):
        is_gone = value is None and holder.path == path
        holder.text = "" if is_gone else _edited(holder, path, value)
    elif value is None:
        statements = [one for one in statements if not (one.path and _starts_with(one.path, path))]
    else:
        _insert(statements, path, value)
    return "".join(one.text for one in statements)


def with_key_renamed(text: str, path: Keys, name: str) -> str:
    statements, depth = _statements(text), len(path) - 1
    for one in statements:
        first = len(one.table) if one.kind == "value" else 0
        if one.path and _starts_with(one.path, path) and depth >= first:
            parts = _KEYS.fullmatch(one.text)
            assert parts
            one.text = parts[1] + _dotted((*one.path[first:depth], name, *one.path[depth + 1 :])) + parts[3]
        elif one.kind == "value" and _starts_with(path, one.path) and len(one.path) <= depth:
            moved = value_at(tomllib.loads(text), path)
            return with_value(with_value(text, (*path[:-1], name), moved), path, None)
    return "".join(one.text for one in statements)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        value = {key: kept for key, inner in value.items() if (kept := _without_blanks(inner)) is not None}
    return None if value in ({}, []) else value


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        (table := tomlkit.inline_table()).update({key: _inline(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        (array := tomlkit.array()).extend(map(_inline, value))
        return array
    return value


def _edited(statement: _Statement, path: Keys, value: Any) -> str:
    parts = _KEYS.fullmatch(statement.text)
    assert parts
    document, inner = tomlkit.parse(f"key{parts[3]}"), ("key", *path[len(statement.path) :])
    wanted = {"key": copy.deepcopy(document.unwrap()["key"])}
    parent: Any = wanted
    for key in inner[:-1]:
        parent = parent[key] if isinstance(key, int) else parent.setdefault(key, {})
    if value is None:
        del parent[inner[-1]]
    elif isinstance(parent, list) and inner[-1] == len(parent):
        parent.append(value)
    else:
        parent[inner[-1]] = value
    _put(document, "key", wanted["key"])
    return parts[1] + parts[2] + document.as_string().removeprefix("key")


def _put(container: Any, key: str | int, value: Any) -> None:
    """An array is changed item by item, since each may have a comment."""
    present = container[key]
    if isinstance(value, list) and isinstance(present, MutableSequence) and present != value:
        while len(present) > len(value):
            del present[next((at for at, one in enumerate(value) if present[at] != one), len(value))]
        for at, item in enumerate(value):
            _put(present, at, item) if at < len(present) else present.append(_inline(item))
    elif isinstance(value, dict) and isinstance(present, MutableMapping) and present.keys() == value.keys():
        for name, item in value.items():
            _put(present, name, item)
    elif present != value:
        container[key] = _inline(value)


def _insert(statements: list[_Statement], path: Keys, value: Any) -> None:
    def lines(table: Keys, values: dict[Any, Any]) -> str:
        return "".join(
            f"{_dotted((*table, key))} = {tomlkit.item(_inline(one)).as_string()}\n" for key, one in values.items()
        )

    parent = path[:-1]
    # Only a statement whose table holds the parent, and which has opened it, may add to it.
    siblings = [
        one for one in statements if one.path and _starts_with(one.path, parent) and _starts_with(parent, one.table)
    ]
    if not isinstance(value, dict) and (siblings or not parent):
        place = _place_after(statements, siblings[-1]) if siblings else 0
        text = lines(parent[len(siblings[-1].table) :] if siblings else (), {path[-1]: value})
    else:
        table, values = (path, value) if isinstance(value, dict) else (parent, {path[-1]: value})
        header = f"[[{_dotted(table)}]]" if isinstance(table[-1], int) else f"[{_dotted(table)}]"
        place = _end_of_nearest_table(statements, table)
        text = "\n" * bool(place) + f"{header}\n{lines((), values)}"
    statements.insert(place, _Statement(text, "note", (), ()))


def _place_after(statements: list[_Statement], statement: _Statement) -> int:
    return next(at for at, one in enumerate(statements) if one is statement) + 1


def _end_of_nearest_table(statements: list[_Statement], path: Keys) -> int:
    """After its last value, and so before the comments that belong to the next."""
    for depth in range(len(path) - 1, 0, -1):
        if related := [one for one in statements if _starts_with(one.path, path[:depth])]:
            same_table = [one for one in statements if one.path and one.table == related[-1].table]
            return _place_after(statements, same_table[-1])
    return len(statements)
