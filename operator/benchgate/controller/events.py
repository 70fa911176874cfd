"""Kubernetes Events. They are a courtesy: failing to write one stops nothing."""

import logging
import time

from benchgate.api import API_VERSION
from benchgate.controller.halts import WaitError
from benchgate.controller.kube import Kube, Object, RefusedError
from benchgate.engine.plan import timestamp

_log = logging.getLogger(__name__)


async def announce(kube: Kube, resource: Object, reason: str, message: str, *, warning: bool) -> None:
    meta, now = resource["metadata"], timestamp(time.time())
    _log.info("%s %s/%s: %s: %r", resource["kind"], meta["namespace"], meta["name"], reason, message)
    about = {key: meta[key] for key in ("namespace", "name", "uid")}
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{meta['name'][:50].rstrip('.-')}-", "namespace": meta["namespace"]},
        "involvedObject": {"apiVersion": API_VERSION, "kind": resource["kind"], **about},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:1024],
        "source": {"component": "benchgate"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await kube.create(event)
    except (RefusedError, WaitError) as error:
        _log.warning("could not write an Event: %s", error)
