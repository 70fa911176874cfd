"""Finds the source files that an issue is about: BM25 without length normalisation, over `git grep`."""

import math
import re
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass

from benchgate.runner.shell import Capture
from benchgate.runner.workspace import Workspace

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{2,63}")
_NOT_SOURCE = re.compile(
    r"(^|/)(tests?|testing|docs?|examples?|locale|\.github)/|(^|/)test_[^/]*$|"
    r"(^|/)(CHANGE|HISTORY|LICEN[CS]E|NEWS|AUTHORS|PKG-INFO)[^/]*$|\.(md|rst|txt|po|json|svg|html|lock)$"
)
_MAX_TERMS = 200
_MAX_FILES = 5
_SATURATION = 1.2


@dataclass(frozen=True)
class Excerpt:
    path: str
    first_line: int
    text: str


def retrieve(statement: str, workspace: Workspace, budget: int) -> list[Excerpt]:
    terms = [term for term, _ in Counter(_WORD.findall(statement)).most_common(_MAX_TERMS)]
    if not terms or not budget:
        return []
    counts = _term_counts(terms, workspace)
    files_with = Counter(term for found in counts.values() for term in found)
    weights = {term: math.log(1 + (len(counts) - n + 0.5) / (n + 0.5)) for term, n in files_with.items()}

    def relevance(path: str) -> float:
        score = sum(weights[term] * n / (n + _SATURATION) for term, n in counts[path].items())
        return score * (2 if path.rpartition("/")[2] in statement else 1)

    excerpts = []
    for path in sorted(sorted(counts), key=relevance, reverse=True)[:_MAX_FILES]:
        ran = workspace.run(shlex.join(["git", "show", f"HEAD:{path}"]))
        first_line, text = _best_window(ran.output.decode(errors="replace"), weights, budget)
        if ran.status == 0 and text.strip():
            excerpts.append(Excerpt(path, first_line, text))
            budget -= len(text.encode())
    return excerpts


def _term_counts(terms: list[str], workspace: Workspace) -> dict[str, Counter[str]]:
    search = ["git", "grep", "-I", "-z", "-o", "-w", "-F", *(part for term in terms for part in ("-e", term))]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for line, n in Counter(
        workspace.run(shlex.join(search), Capture(64 * 2**20)).output.split(b"\n")
    ).items():
        path, found, term = line.decode(errors="replace").partition("\0")
        if found and not _NOT_SOURCE.search(path):
            counts[path][term] = n
    return counts


def _best_window(text: str, weights: dict[str, float], budget: int) -> tuple[int, str]:
    """The whole file if it fits, else the run of lines that holds the most weight of the issue's terms."""
    lines = text.removesuffix("\n").split("\n")
    sizes = [len(line.encode()) + 1 for line in lines]
    if sum(sizes) <= budget:
        return 1, "\n".join(lines)
    words = [[word for word in _WORD.findall(line) if word in weights] for line in lines]
    # A term that is all over this file says little about where to look in it.
    in_file = Counter(word for found in words for word in found)
    worth = [sum(weights[word] / in_file[word] for word in found) for found in words]
    best = (0.0, 0, 0)
    start, size, total = 0, 0, 0.0
    for end in range(len(lines)):
        size, total = size + sizes[end], total + worth[end]
        while size > budget:
            size, total, start = size - sizes[start], total - worth[start], start + 1
        if total >= best[0] - 1e-9:
            best = (total, start, end + 1)
    return best[1] + 1, "\n".join(lines[best[1] : best[2]])
