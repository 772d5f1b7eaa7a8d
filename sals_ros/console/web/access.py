"""Access control for the console, which controls a robot and is reachable from any page in the operator's browser."""

import hmac
import ipaddress
import os
import socket
from collections.abc import Awaitable, Callable
from urllib.parse import urlsplit

from aiohttp import web

from sals_ros.core.errors import SalsError

TOKEN_VARIABLE = "SALS_CONSOLE_TOKEN"  # any node or local user could read a ROS parameter or a command-line option
MIN_TOKEN_LENGTH = 16
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = parse_ip_address(host)
    return address.is_loopback if address else host == "localhost"


class AccessPolicy:
    """Checks the host name, origin and token of each request."""

    def __init__(self, bind_host: str) -> None:
        self._bind_host = bind_host
        self.token = os.environ.get(TOKEN_VARIABLE, "").strip()
        uses_token = self.token or not is_loopback(bind_host)
        if uses_token and len(self.token) < MIN_TOKEN_LENGTH:
            raise SalsError(
                f"the console on '{bind_host}' needs a token of {MIN_TOKEN_LENGTH} or more characters: "
                f"export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
            )

    async def handle_request(
        self, request: web.Request, handler: Callable[..., Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Raise an HTTP error unless `request` is authorized. Otherwise return the response of `handler`."""
        if not self._is_allowed_host(request.host):
            raise web.HTTPForbidden(text="the Host header does not name the console; use its IP address")
        is_index_page = request.method == "GET" and request.path == "/"  # links on other sites may open it
        is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        origin = request.headers.get("Origin", f"//{request.host}")
        if (is_cross_site and not is_index_page) or urlsplit(origin).netloc != request.host:
            raise web.HTTPForbidden(text="cross-origin requests are forbidden")
        cookie_name = f"sals_{request.url.port}"
        request_token = request.query.get("token") or request.cookies.get(cookie_name, "")
        if self.token and not hmac.compare_digest(request_token.encode(errors="replace"), self.token.encode()):
            raise web.HTTPUnauthorized(text=f"open this page as /?token=... with the value of {TOKEN_VARIABLE}")
        response = await handler(request)
        response.headers.update(SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        if self.token and is_index_page:
            response.set_cookie(cookie_name, self.token, httponly=True, samesite="Strict")
        return response

    def _is_allowed_host(self, authority: str) -> bool:
        """Prevent DNS rebinding: accept only IP addresses and this machine's names, which no other site controls."""
        try:
            url = urlsplit(f"//{authority}")
            _ = url.port  # raises ValueError for an invalid port
        except ValueError:
            return False
        hostname = url.hostname or ""
        if is_loopback(hostname) or is_loopback(self._bind_host):
            return is_loopback(hostname)
        machine_name = socket.gethostname().lower()
        allowed_names = (self._bind_host.lower(), machine_name, f"{machine_name}.local")
        return parse_ip_address(hostname) is not None or hostname in allowed_names
