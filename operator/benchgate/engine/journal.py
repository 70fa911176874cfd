"""The numbered, write-once log of settled tries, from which a run's state is rebuilt after any crash.

Each full block of pages is also stored as one checkpoint, so that a restart reads few objects. Two operators
compete for the next page's key, and the loser adopts the winner's page: both see one history.
"""

import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchgate.engine.steps import Settled
from benchgate.wire.folder import Folder, TamperedError
from benchgate.wire.messages import Message

PAGES_PER_CHECKPOINT = 100
_READ_AHEAD = 16


class _Page(Message):
    entries: list[Settled]


class Journal:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._pages = 0
        self._since_checkpoint: list[Settled] = []

    def replay(self) -> Iterator[Settled]:
        """Every entry in order. Read it to its end before appending."""
        checkpoints = sum(1 for _ in self._folder.keys("work/checkpoints/"))
        with ThreadPoolExecutor(_READ_AHEAD) as pool:
            for first in range(0, checkpoints, _READ_AHEAD):
                keys = map(_checkpoint_key, range(first, min(first + _READ_AHEAD, checkpoints)))
                for block in pool.map(self._folder.unparsed, keys):
                    yield from _Page.model_validate_json(block).entries
        self._pages = checkpoints * PAGES_PER_CHECKPOINT
        self._since_checkpoint = []
        for number in itertools.count(self._pages):
            page = self._folder.read(_page_key(number), _Page)
            if page is None:
                break
            self._turn(page)
            yield from page.entries
        if self._folder.read(_page_key(self._pages + 1), _Page) and not self._folder.read(
            _page_key(self._pages), _Page
        ):
            raise TamperedError(f"{self._folder.uri(_page_key(self._pages))} is missing from the journal")

    def append(self, entries: list[Settled]) -> list[Settled]:
        """Returns what the next page holds. If another writer filled it, offer `entries` again."""
        page = self._folder.write(_page_key(self._pages), _Page(entries=entries))
        self._turn(page)
        return page.entries

    def _turn(self, page: _Page) -> None:
        entries = self._since_checkpoint + page.entries
        if (self._pages + 1) % PAGES_PER_CHECKPOINT == 0:
            # If this fails the page is not turned, and the next append adopts it.
            self._folder.write(_checkpoint_key(self._pages // PAGES_PER_CHECKPOINT), _Page(entries=entries))
            entries = []
        self._since_checkpoint = entries
        self._pages += 1


def _page_key(number: int) -> str:
    return f"work/journal/{number:08}"


def _checkpoint_key(number: int) -> str:
    return f"work/checkpoints/{number:06}"
