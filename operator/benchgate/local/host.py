"""This machine's images, containers and scratch folders. All that a run makes here carries its owner."""

import asyncio
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchgate.api import GROUP
from benchgate.containers import Engine, find_engine, with_registry
from benchgate.controller.halts import StopError
from benchgate.errors import UnavailableError
from benchgate.local.processes import Ended, run_process, uninterrupted

OWNER_LABEL = f"{GROUP}/local-run"


class Host:
    def __init__(self, owner: str, tell: Callable[[str], None], wanted_engine: str | None = None) -> None:
        """`owner` is the same for every start on one output folder, and `tell` shows a line to the user."""
        self.owner = owner
        self.tell = tell
        self._wanted_engine = wanted_engine
        self._engine: Engine | None = None
        self._finding = asyncio.Lock()
        self._storage: str | None = None
        self._asking = asyncio.Lock()
        self._pulling = asyncio.Semaphore(2)
        self._ids: dict[str, str] = {}

    @property
    def description(self) -> str:
        return f"local/{self._engine.name}" if self._engine else "local"

    @property
    def found_engine(self) -> Engine | None:
        return self._engine

    async def engine(self) -> Engine:
        """Found at first use, since prompts to an endpoint need none."""
        async with self._finding:
            if self._engine is None:
                try:
                    self._engine = await asyncio.to_thread(find_engine, self._wanted_engine)
                except UnavailableError as error:
                    raise UnavailableError(f"{error}; install or start Docker or Podman") from None
                await self._remove_containers()
        return self._engine

    async def call(self, *arguments: str) -> Ended:
        return await run_process([(await self.engine()).program, *arguments])

    async def image_id(self, name: str) -> str:
        """Pulls what is absent. The answer holds until the command ends, even if the tag moves."""
        if name not in self._ids:
            found = await self._inspect(name)
            if found is None:
                remote = with_registry(name)
                async with self._pulling:
                    self.tell(f"pulling {name}")
                    pulled = await self.call("pull", "--quiet", "--", remote)
                if (found := await self._inspect(remote)) is None:
                    raise StopError(
                        "ImagePullFailed",
                        f"the image {name} is not here, and cannot be pulled ({pulled.cause}); build it, log "
                        "in to its registry, or name another with --set-image",
                    )
            self._ids.setdefault(name, found)
        return self._ids[name]

    async def free_bytes(self) -> int | None:
        """On the disk that containers write to. Docker does not say which that is for every storage."""
        if (await self.engine()).name != "podman":
            return None
        async with self._asking:
            if self._storage is None:
                self._storage = (await self.call("info", "--format={{.Store.GraphRoot}}")).cause
        try:
            return shutil.disk_usage(self._storage).free
        except OSError:
            return None

    def container_name(self) -> str:
        return f"benchgate-{self.owner[:8]}-{secrets.token_hex(4)}"

    async def run_container(
        self, image: str, options: Sequence[str], command: Sequence[str], name: str | None = None
    ) -> Ended:
        """To its end, with no capabilities. It is removed afterwards, also when this is cancelled."""
        engine, image_id = await self.engine(), await self.image_id(image)
        name = name or self.container_name()
        common = [
            *(f"--name={name}", f"--label={OWNER_LABEL}={self.owner}", "--pull=never", "--no-healthcheck"),
            *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--ipc=private", "--init=false"),
            *("--log-driver=none", *engine.without_proxies),
            *([f"--entrypoint={command[0]}"] if command else []),
        ]
        try:
            # Or the container could appear after its removal.
            created = await uninterrupted(self.call("create", *common, *options, image_id, *command[1:]))
            return created if created.status else await self.call("start", "--attach", name)
        finally:
            await uninterrupted(self._remove([name]))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder that only this user may enter."""
        folder = Path(tempfile.mkdtemp(prefix=f"benchgate-{self.owner}-"))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    async def sweep(self) -> None:
        """Removes all that this owner has left. An engine that is found later is swept then."""
        if self._engine:
            await self._remove_containers()
        await asyncio.to_thread(self._remove_folders)

    async def _inspect(self, name: str) -> str | None:
        found = await self.call("image", "inspect", "--format={{.Id}}", "--", name)
        return None if found.status else f"sha256:{found.cause.removeprefix('sha256:')}"

    async def _remove_containers(self) -> None:
        assert self._engine is not None
        listing = ("ps", "--all", "--quiet", f"--filter=label={OWNER_LABEL}={self.owner}")
        if left := (await asyncio.to_thread(self._engine.output, *listing)).split():
            await self._remove(left)

    async def _remove(self, names: list[str]) -> None:
        assert self._engine is not None
        # Podman would give a first process that ignores signals ten seconds.
        at_once = ["--time=0"] if self._engine.name == "podman" else []
        await run_process([self._engine.program, "rm", "--force", "--volumes", *at_once, *names])

    def _remove_folders(self) -> None:
        for folder in Path(tempfile.gettempdir()).glob(f"benchgate-{self.owner}-*"):
            if folder.lstat().st_uid == os.getuid():
                shutil.rmtree(folder, ignore_errors=True)
