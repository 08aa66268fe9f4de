"""Serving the page."""

import errno
import ipaddress
import socket
import sys
import warnings
import webbrowser
from pathlib import Path

from bokeh.server.auth_provider import AuthProvider
from panel.io.server import get_server
from tornado.web import HTTPError, RequestHandler

import explorer.dashboard.page  # noqa: F401  # now, so that the first session does not wait for it
from explorer.dashboard.runner import stopping
from explorer.dashboard.warm_up import warm_up
from explorer.errors import InputError, InputWarning

APP_FILE = Path(__file__).with_name("app.py")

_SESSION_CHECK_INTERVAL_MS = 5000


class _HostCheck(AuthProvider):
    """Rejects other ``host_names``: any web site can point its own name at this machine, and pass for the page."""

    login_url = "/"

    def __init__(self, host_names: set[str]) -> None:
        self._host_names = host_names
        super().__init__()

    def get_user(self, handler: RequestHandler) -> str:
        if handler.request.host_name not in self._host_names:
            raise HTTPError(403, reason="PLDA Explorer does not answer to this name; add it with --host")
        return "anonymous"


def serve(address: str, port: int, hosts: list[str], open_browser: bool) -> None:
    """Serve until interrupted. A browser must reach the page by this machine's own name, its address or ``hosts``."""
    try:
        listening = ipaddress.IPv4Address("127.0.0.1" if address == "localhost" else address)
    except ValueError:
        raise InputError(f"--address must be an IPv4 address, such as 127.0.0.1 or 0.0.0.0, not {address!r}.") from None
    names = ["localhost", "127.0.0.1", *([] if listening.is_unspecified else [str(listening)])]
    names += [] if listening.is_loopback else [socket.gethostname().lower()]
    origins = [_append_port(name, port) for name in names + hosts]
    try:
        server = get_server(
            {"/": str(APP_FILE)},
            port=port,
            address=str(listening),
            websocket_origin=origins,
            auth_provider=_HostCheck({origin.rpartition(":")[0] for origin in origins}),
            check_unused_sessions_milliseconds=_SESSION_CHECK_INTERVAL_MS,
            unused_session_lifetime_milliseconds=3 * _SESSION_CHECK_INTERVAL_MS,
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use, perhaps by a dashboard that is already running. "
                f"Stop that, or choose another port: plda-explorer --port {port % 65535 + 1}"
            ) from None
        raise InputError(f"Cannot listen on {listening}, port {port}: {error.strerror}.") from None
    # The page shows them to the session that caused them, and they can quote its uploads.
    warnings.simplefilter("ignore", InputWarning)
    warm_up()
    url = f"http://{'127.0.0.1' if listening.is_unspecified else listening}:{port}/"
    print(f"PLDA Explorer is at {url}  (Ctrl+C stops it)", flush=True)
    if not listening.is_loopback:
        shared = " or ".join(f"http://{_append_port(name, port)}/" for name in hosts or names[2:])
        print(f"Anyone who can reach {shared} can use it, with no password and no encryption.", file=sys.stderr)
    if open_browser:
        server.io_loop.run_in_executor(None, webbrowser.open, url)
    server.run_until_shutdown()
    stopping.set()


def _append_port(host: str, port: int) -> str:
    return host.lower() if ":" in host else f"{host.lower()}:{port}"
