"""The web server, the workers and the scheduler on one machine."""

import errno
import socket
import threading
import time
from collections.abc import Callable

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

from atlas.errors import InputError
from atlas.files.processes import available_cores
from atlas.files.uploads.limits import MAX_REQUEST_BYTES
from atlas.work.wake import ANALYSES, JOBS, LONG_JOBS
from workers.supervisor import supervising

BEAT = "beat"
DEFAULT_PORT = 8000
WEB_THREADS = 8


def listen(host: str, port: int | None) -> socket.socket:
    """On the given port, or else on the first free one from the usual one up."""
    for candidate in [port] if port is not None else range(DEFAULT_PORT, DEFAULT_PORT + 20):
        try:
            return socket.create_server(
                (host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise InputError(f"Cannot listen on {host}, port {candidate}: {error}") from error
    raise InputError(f"Port {port or DEFAULT_PORT} is in use: choose another with --port")


def serve(listener: socket.socket, *, jobs: int | None, on_ready: Callable[[str], None]) -> None:
    """Serves until it is interrupted. `on_ready` gets the address."""
    analyses = [ANALYSES, "--concurrency", str(jobs or available_cores())]
    with supervising(analyses, [JOBS], [LONG_JOBS], [BEAT]) as supervisor:
        server = waitress.create_server(
            get_wsgi_application(),
            sockets=[listener],
            threads=WEB_THREADS,
            max_request_body_size=MAX_REQUEST_BYTES,
            clear_untrusted_proxy_headers=not settings.SECURE_PROXY_SSL_HEADER,
        )
        threading.Thread(target=server.run, daemon=True).start()
        host, port = listener.getsockname()[:2]
        on_ready(f"http://{f'[{host}]' if ':' in host else host}:{port}/")
        while True:
            time.sleep(2)
            supervisor.restart_ended()
