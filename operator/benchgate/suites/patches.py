"""Undoes what chat windows, editors and JSON writers do to a patch."""

import re

# No line of a diff starts with a backtick or a tilde, so these never match inside one.
_FENCE = re.compile(r"^(?:```|~~~).*\n?", re.MULTILINE)
_FILE_HEADER = re.compile(r"^(?:diff --git |--- .*\n\+\+\+ )", re.MULTILINE)


def normalise_patch(text: str) -> str:
    """A clean patch comes back unchanged, and a blank one as the empty string."""
    text = _unfence(text.removeprefix("\ufeff"))
    if not text.strip():
        return ""
    return undo_crlf(text if text.endswith("\n") else text + "\n")


def undo_crlf(text: str) -> str:
    """Converts text in which every line ends in CRLF. A patch to a CRLF file has LF after its headers."""
    body = text.rstrip("\n")
    return text.replace("\r\n", "\n") if 0 < body.count("\r\n") == body.count("\n") else text


def _unfence(text: str) -> str:
    parts = _FENCE.split(text.lstrip() if text.lstrip().startswith("```") else text)
    outside, inside = parts[::2], parts[1::2]
    # A commit message may quote code above the real diff.
    if not inside or any(map(_FILE_HEADER.search, outside)):
        return text
    diffs = [block for block in inside if _FILE_HEADER.search(block)]
    return "".join(diffs) if diffs or not "".join(parts).strip() else text
