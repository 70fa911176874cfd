import asyncio
import logging
import os
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from benchgate.gateway.app import Gateway
from benchgate.store.s3 import S3Store
from benchgate.wire.sealing import SharedKey

_PORT = 8080
_PROBE_PORT = 8081


async def _probe_port(_: web.Application) -> AsyncIterator[None]:
    """Open to all ingress and useless: a sandbox pod that can connect to it is not isolated."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
    async with await asyncio.start_server(lambda _, writer: writer.close(), port=_PROBE_PORT):
        yield


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
    shared_key = SharedKey(Path(os.environ["BENCHGATE_GATEWAY_KEY_FILE"]).read_bytes())
    app = Gateway(S3Store.from_environment(), shared_key, os.environ.get("BENCHGATE_NUDGE_URL")).application()
    app.cleanup_ctx.append(_probe_port)
    # Cancelling a handler whose runner has gone frees the model from finishing its reply.
    web.run_app(app, port=_PORT, access_log=None, print=None, handler_cancellation=True, shutdown_timeout=600)


if __name__ == "__main__":
    main()
