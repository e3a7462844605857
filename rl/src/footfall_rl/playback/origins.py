"""Keeps other sites' pages from connecting to the viewer through the user's browser."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import websockets.asyncio.server


@contextmanager
def refusing_foreign_origins(host: str) -> Iterator[None]:
    """Guard the WebSocket servers that start within it. viser has no option for that."""
    serve = websockets.asyncio.server.serve

    def guarded(*arguments: Any, process_request: Any, **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            asked = request.headers.get_all("Host")
            if all(_is_own(origin, asked, host) for origin in request.headers.get_all("Origin")):
                return process_request(connection, request)
            return connection.respond(
                HTTPStatus.FORBIDDEN, "Only the viewer's own page may connect to it.\n"
            )

        return serve(*arguments, process_request=check, **options)

    with mock.patch.object(websockets.asyncio.server, "serve", guarded):
        yield


def _is_own(origin: str, asked: list[str], host: str) -> bool:
    """Whether the page came from this server, under a name that no stranger controls.

    Any site can point its own name at this machine, and then be the `Host` that is asked for.
    """
    with suppress(ValueError):
        page, machine = urlsplit(origin), socket.gethostname().lower()
        if asked != [page.netloc]:
            return False
        if page.hostname not in ("localhost", host.lower(), machine, f"{machine}.local"):
            ipaddress.ip_address(page.hostname or "")
        return True
    return False
