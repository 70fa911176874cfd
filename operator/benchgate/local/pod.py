"""Runs a sandbox pod's manifest: the runner as a process, and each task as a container with no network."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Collection, Mapping
from pathlib import Path

from benchgate.controller.kube import Kube, Object
from benchgate.controller.quantity import parse_quantity
from benchgate.engine.plan import timestamp
from benchgate.local.disk import until_over
from benchgate.local.fitness import limit_options, mount_option
from benchgate.local.host import Host
from benchgate.local.processes import Ended, clean_environment, run_process, uninterrupted
from benchgate.wire.messages import HOST_ROOT


class PodStatus:
    """Reports a pod's containers as a kubelet would, for the controller's diagnosis."""

    def __init__(self, kube: Kube, pod: Object) -> None:
        self._kube = kube
        self._pod = pod
        self._phase = "Running"
        self._eviction: Object = {}
        self._containers = {
            each["name"]: {"name": each["name"], "image": each["image"], "state": {"waiting": {}}}
            for each in pod["spec"]["containers"]
        }

    def identify(self, name: str, image_id: str) -> None:
        self._containers[name]["imageID"] = image_id

    async def follow(self, name: str, running: Awaitable[Ended]) -> None:
        """The pod is over when its runner is."""
        await self._report(name, {"running": {}})
        ended = await running
        if name == "runner":
            self._phase = "Failed" if ended.status else "Succeeded"
        state = {"exitCode": ended.status, "message": ended.output[-2000:].strip()}
        await self._report(name, {"terminated": state | {"finishedAt": timestamp(time.time())}})

    async def evict(self, name: str) -> None:
        message = f"Container {name} exceeded its local ephemeral storage limit"
        self._eviction = {"phase": "Failed", "reason": "Evicted", "message": message}
        await self._report(name, self._containers[name]["state"])

    async def _report(self, name: str, state: Object) -> None:
        self._containers[name]["state"] = state
        status = {"phase": self._phase, "containerStatuses": list(self._containers.values())}
        await self._kube.set_status(self._pod, status | self._eviction)


async def run_pod(kube: Kube, host: Host, pod: Object, settable: Collection[str]) -> None:
    """Until it is cancelled, or all of its containers have ended."""
    runner, *tasks = pod["spec"]["containers"]
    status = PodStatus(kube, pod)
    for task in tasks:
        status.identify(task["name"], await host.image_id(task["image"]))
    names = {task["name"]: host.container_name() for task in tasks}
    free = await host.free_bytes() if tasks else None
    with host.scratch() as root:
        folders = make_volumes(root, runner)

        async def follow(container: Object) -> None:
            if container is runner:
                await status.follow("runner", run_runner(runner, root))
                return
            options = task_options(container, folders, settable)
            command = list(map(expanded, container["command"]))
            running = host.run_container(container["image"], options, command, names[container["name"]])
            await status.follow(container["name"], running)

        async def limit_disk(task: Object) -> None:
            if limit := task["resources"].get("limits", {}).get("ephemeral-storage"):
                limit_bytes = int(parse_quantity(limit))
                await until_over(host, names[task["name"]], limit_bytes, free, is_timed=len(tasks) > 1)
                # The controller then ends the try, and deletes the pod.
                await status.evict(task["name"])

        containers = [asyncio.create_task(follow(each)) for each in (runner, *tasks)]
        parts = containers + [asyncio.create_task(limit_disk(each)) for each in tasks]
        try:
            await asyncio.gather(*containers)
        finally:
            for part in parts:
                part.cancel()
            await uninterrupted(asyncio.wait(parts))


def make_volumes(root: Path, runner: Object) -> dict[str, Path]:
    """By name. Each lies under `root` where the runner would have it mounted."""
    folders = {mount["name"]: root / mount["mountPath"].lstrip("/") for mount in runner["volumeMounts"]}
    for folder in folders.values():
        folder.mkdir(parents=True)
        # The container's root may be another user, and has no capability to pass over a mode.
        folder.chmod(0o755)
    return folders


async def run_runner(runner: Object, root: Path, more: Mapping[str, str] | None = None) -> Ended:
    given = {entry["name"]: expanded(entry["value"]) for entry in runner["env"]}
    environment = clean_environment(root) | given | {HOST_ROOT: str(root), **(more or {})}
    return await run_process([sys.executable, "-P", *runner["command"][1:]], environment, root)


def task_options(container: Object, folders: Mapping[str, Path], settable: Collection[str]) -> list[str]:
    options = ["--network=none", *limit_options(container["resources"].get("limits", {}), settable)]
    if (user := container["securityContext"].get("runAsUser")) is not None:
        options.append(f"--user={user}")
    for mount in container["volumeMounts"]:
        if mount["mountPath"] == "/dev/shm":
            options.append("--shm-size=1g")
        else:
            read_only = mount.get("readOnly", False)
            options.append(mount_option(folders[mount["name"]], mount["mountPath"], read_only=read_only))
    return options


def expanded(text: str) -> str:
    """As the kubelet reads a command or a variable."""
    return text.replace("$$", "$")
