"""What the enforcer watches: objects in the API server, and the pods' addresses."""

import http.client
import json
import logging
import ssl
import threading
import time
import urllib.request
from pathlib import Path

from hack.netpol.rules import Object

CNI_RESULTS = Path("/var/lib/cni/results")


class Mirror(threading.Thread):
    """Keeps `objects` equal to one collection. It is replaced, never changed, so readers need no lock."""

    def __init__(self, url: str, tls: ssl.SSLContext, changed: threading.Event) -> None:
        super().__init__(daemon=True)
        self.url, self.tls, self.changed = url, tls, changed
        self.objects: dict[str, Object] = {}
        self.synced = threading.Event()

    def run(self) -> None:
        while True:
            try:
                self._list_and_watch()
            except (OSError, http.client.HTTPException, ValueError) as error:
                logging.warning("%s: %s", self.url, error)
                time.sleep(0.2)

    def _list_and_watch(self) -> None:
        with urllib.request.urlopen(self.url, context=self.tls, timeout=30) as response:
            listing = json.load(response)
        self.objects = {item["metadata"]["uid"]: item for item in listing["items"]}
        self.synced.set()
        self.changed.set()
        watch = (
            f"{self.url}?watch=1&timeoutSeconds=300&resourceVersion={listing['metadata']['resourceVersion']}"
        )
        with urllib.request.urlopen(watch, context=self.tls, timeout=330) as response:
            for line in response:
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise ValueError(event["object"].get("message"))
                uid = event["object"]["metadata"]["uid"]
                objects = {**self.objects, uid: event["object"]}
                if event["type"] == "DELETED":
                    del objects[uid]
                self.objects = objects
                self.changed.set()


def pod_ips(results: Path = CNI_RESULTS) -> dict[str, str]:
    """Addresses by pod UID.

    A pod's status has its address only after its containers have started, and keeps it after it is
    given to another pod. The network plugin's records are right on both counts.
    """
    ips = {}
    for path in results.glob("pods-*"):
        try:
            record = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            continue  # being written or removed
        ips[dict(record["cniArgs"])["K8S_POD_UID"]] = record["result"]["ips"][0]["address"].partition("/")[0]
    return ips
