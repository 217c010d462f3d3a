"""The local web server of the rating site and of the review of alt text."""

import socket
from contextlib import suppress
from typing import Any

from tellmore.runtime.errors import InputError


def listen(host: str, port: int, advice: str = "Choose another --port") -> socket.socket:
    if not host.strip():  # to a socket, that would mean every interface
        raise InputError("--host is empty")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=512)
    except (OSError, TypeError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}. {advice}") from error


def serve_until_stopped(app: Any, listener: socket.socket) -> None:
    """Serves until Ctrl+C. There is no access log, as addresses hold keys."""
    import uvicorn

    config = uvicorn.Config(app, log_level="error", access_log=False, server_header=False, timeout_graceful_shutdown=5)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
