"""A row of a user's file, which knows where it came from so that every error can say so."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from benchgate.errors import InputError

ID_COLUMN = "instance_id"
# Ids become folder names, store keys and parts of image names.
_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+@:=-]{0,255}")


def column_key(name: str) -> str:
    """`FAIL_TO_PASS`, `Fail to pass` and `failToPass` are one column."""
    return re.sub(r"[\s_-]", "", name).casefold()


@dataclass(frozen=True)
class Row:
    id: str
    place: str
    """Such as `verified.jsonl, line 12`."""
    cells: Mapping[str, object]
    """By `column_key`."""

    @classmethod
    def of(cls, place: str, record: object, filed_under: str | None = None) -> "Row":
        """`filed_under` is the record's key, in a JSON object keyed by id."""
        if not isinstance(record, dict):
            raise InputError(f'{place} is not an object; write each row as {{"{ID_COLUMN}": ..., ...}}')
        cells = {column_key(name): value for name, value in record.items()}
        if len(cells) < len(record):
            key = repeated(map(column_key, record))[0]
            twins = [name for name in record if column_key(name) == key]
            raise InputError(f"{place} spells one column in several ways ({some(twins)}); keep one")
        own = cells.get(column_key(ID_COLUMN))
        given = filed_under if own is None else own
        if given is None:
            raise InputError(f"{place} has no `{ID_COLUMN}` (it has {some(record) or 'nothing'}); add one")
        id_ = str(given).strip() if type(given) in (str, int) else ""
        if not _ID.fullmatch(id_):
            raise InputError(
                f"{place} has the `{ID_COLUMN}` {given!r:.80}; "
                "use up to 256 letters, digits and _.+@:=-, such as django__django-11099"
            )
        # pandas keys its records by row number.
        if filed_under not in (None, id_, given) and not str(filed_under).isdigit():
            raise InputError(f"{place} has the `{ID_COLUMN}` {id_}, which is not its key; make them agree")
        return cls(id_, place, cells)

    def __str__(self) -> str:
        return f"{self.place} ({self.id})"

    def has(self, column: str) -> bool:
        return column_key(column) in self.cells

    def get(self, column: str) -> object:
        return self.cells.get(column_key(column))

    def text(self, column: str, default: str | None = None) -> str:
        """The default stands for an absent or null cell. Without one, the cell is required."""
        value = self.get(column)
        if value is None:
            if default is None:
                raise InputError(f"{self} has no `{column}`; add it")
            return default
        if not isinstance(value, str):
            raise InputError(f"{self} has {value!r:.60} as its `{column}`; write it as a string")
        return self.encodable(column, value)

    def encodable(self, column: str, value: str) -> str:
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self} has {value[error.start]!a} in `{column}`, which is no Unicode character; "
                "convert the text to UTF-8 before you write it as JSON"
            ) from None
        return value


def by_id(rows: Iterable[Row]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in rows:
        if row.id in found:
            raise InputError(f"{row} has the same id as {found[row.id].place}; keep one of them")
        found[row.id] = row
    return found


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def some(names: Iterable[str]) -> str:
    """The first few names, for a message."""
    every = list(names)
    shown = ", ".join(name[:80] for name in every[:5])
    return shown if len(every) <= 5 else f"{shown} and {len(every) - 5} more"
