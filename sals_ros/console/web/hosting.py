"""Running a page's HTTP application on a background thread."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from aiohttp import web

from sals_ros.console.web.access import AccessPolicy
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import ConsoleSettings


@contextmanager
def serve_application(
    create_application: Callable[[AccessPolicy], web.Application], settings: ConsoleSettings, shutdown_seconds: float
) -> Iterator[str]:
    """Yield the URL, with a placeholder for the token if one is required. Commands complete before the block ends."""
    host = settings.console_host
    access_policy = AccessPolicy(host)
    stop_signal: Future[None] = Future()

    async def run_server(listener: socket.socket) -> None:
        runner = web.AppRunner(create_application(access_policy), access_log=None, shutdown_timeout=shutdown_seconds)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.wrap_future(stop_signal)
        await runner.cleanup()

    with open_listener(host, settings.console_port) as listener, ThreadPoolExecutor(1) as executor:
        server_future = executor.submit(asyncio.run, run_server(listener))
        try:
            url_host = f"[{host}]" if ":" in host else host
            query = "?token=..." if access_policy.token else ""
            yield f"http://{url_host}:{listener.getsockname()[1]}/{query}"
        finally:
            stop_signal.set_result(None)
            server_future.result()


def open_listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SalsError(
            f"the console cannot listen on {host}:{port}: {cause}; set console_host or console_port"
        ) from None
