"""Keeps the nftables table in step with the cluster. `hack/cluster enforcer on` starts it."""

import argparse
import ssl
import subprocess
import threading
from pathlib import Path

from hack.netpol import rules
from hack.netpol.sources import Mirror, pod_ips

COLLECTIONS = ("apis/networking.k8s.io/v1/networkpolicies", "api/v1/pods", "api/v1/namespaces")
POLL_SECONDS = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server")
    parser.add_argument("pki", type=Path)
    parser.add_argument("pod_cidr")
    args = parser.parse_args()

    tls = ssl.create_default_context(cafile=args.pki / "ca.crt")
    tls.load_cert_chain(args.pki / "enforcer.crt", args.pki / "enforcer.key")
    changed = threading.Event()
    policies, pods, namespaces = mirrors = [
        Mirror(f"{args.server}/{path}", tls, changed) for path in COLLECTIONS
    ]
    for mirror in mirrors:
        mirror.start()
    for mirror in mirrors:
        mirror.synced.wait()

    applied = ""
    known: dict[str, str] = {}
    while True:
        notified = changed.wait(POLL_SECONDS)
        if notified:
            changed.clear()
        ips = pod_ips()
        if not notified and ips == known:
            continue
        known = ips
        endpoints = rules.endpoints(pods.objects.values(), namespaces.objects.values(), ips)
        script = rules.table(list(policies.objects.values()), endpoints, args.pod_cidr)
        if script != applied:
            subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)
            applied = script


if __name__ == "__main__":
    main()
