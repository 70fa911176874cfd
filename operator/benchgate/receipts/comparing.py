"""Compares what evidence states with what follows from it."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchgate.errors import InputError
from benchgate.receipts import canonical
from benchgate.receipts.claims import STATEMENT_TYPE

_PLAIN = {str, int, float, type(None)}
_NOT_JSON = {math.inf, -math.inf}


def check_type(statement: Mapping[str, Any], predicate_type: str) -> None:
    if statement.get("_type") != STATEMENT_TYPE:
        raise InputError("is not an in-toto Statement")
    if (kind := statement.get("predicateType")) != predicate_type:
        raise InputError(
            f"has the predicate type {_show(kind)}, not {predicate_type}:"
            " if it is the right file, this benchgate is too old: upgrade it"
        )


def missing_subjects(statement: Mapping[str, Any], expected: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    subjects = statement.get("subject")
    for subject in expected:
        if not isinstance(subjects, list) or subject not in subjects:
            yield f"its subjects do not include {subject['name']} with sha256:{subject['digest']['sha256']}"


def differences(stated: Mapping[str, Any], expected: Mapping[str, Any], source: str) -> Iterator[str]:
    for name, value in expected.items():
        if name not in stated:
            yield f"{name} is missing"
        elif (own := stated[name]) is value or (type(own) is type(value) is str and own == value):
            continue
        elif name == "dependencies":
            # It holds raw findings too, to which a later version may have added fields.
            yield from _difference(name, _known_part(own, value), value, source)
        elif not _same(own, value):
            yield from _difference(name, own, value, source)


def _known_part(stated: Any, known: Any) -> Any:
    if isinstance(stated, dict) and isinstance(known, dict):
        return {name: _known_part(stated[name], known[name]) for name in known if name in stated}
    if isinstance(stated, list) and isinstance(known, list) and len(stated) == len(known):
        return list(map(_known_part, stated, known))
    return stated


def _difference(name: str, stated: Any, expected: Any, source: str) -> Iterator[str]:
    if _same(stated, expected):
        return
    if isinstance(stated, dict) and isinstance(expected, dict) and stated.keys() == expected.keys():
        for part in expected:
            yield from _difference(f"{name}.{part}", stated[part], expected[part], source)
    else:
        yield f"{name} is {_show(stated)}, but {source} {_show(expected)}"


def _same(left: Any, right: Any) -> bool:
    """Equal as JSON, where 1 is 1.0 but is not true."""
    if left == right:
        # Python's equality is JSON's for these, and far quicker than spelling both.
        kind = type(left)
        if kind is dict and type(right) is dict:
            values = (*left.values(), *right.values())
        else:
            values = (*left, *right) if kind is list else (left, right)
        if _PLAIN.issuperset(map(type, values)) and _NOT_JSON.isdisjoint(values):
            return True
    try:
        return canonical.dumps(left) == canonical.dumps(right)
    except InputError:
        return False


def _show(value: Any) -> str:
    try:
        text = canonical.dumps(value).decode()
    except InputError:
        text = json.dumps(value) if isinstance(value, float | str) else "unreadable"
    return text if len(text) <= 200 else f"{text[:200]}..."
