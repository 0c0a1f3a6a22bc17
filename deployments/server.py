"""A Prefect server on loopback that lasts as long as the command that started it.

Prefect's own temporary server starts only once a flow asks for it, and outlives a command that
is killed. This one starts while the command does other work, and ends with it however it ends.
"""

import asyncio
import fcntl
import gc
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection

from sketchfill.engine.errors import InputError, SketchFillError

LOOPBACK = "127.0.0.1"
SETTINGS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # With batches of one, the recorder falls behind and drops the task history at exit.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@contextmanager
def local_server(port: int = 0, ui: bool = False) -> Iterator[Callable[[], str]]:
    """Start the server. What is yielded waits until it answers, and gives the API's address.

    Only with the UI does it run schedules too. Its history stays in Prefect's usual database.
    """
    with tempfile.TemporaryFile("w+") as log:
        # The port is ours before the server starts, and requests queue there until it has.
        with _listen(port) as listener:
            port = listener.getsockname()[1]
            origin = f"http://{LOOPBACK}:{port}"
            own = {
                "PREFECT_API_URL": f"{origin}/api",
                "PREFECT_SERVER_UI_ENABLED": str(ui),
                # By default any page that is open in the user's browser could start runs.
                "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
            }
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                env={**os.environ, **SETTINGS, **own},
                start_new_session=True,
            )

        def address() -> str:
            connection = HTTPConnection(LOOPBACK, port, timeout=300)
            try:
                connection.request("GET", "/api/health")
                connection.getresponse()
            except OSError as error:
                log.seek(0)
                cause = log.read().strip().rpartition("\n")[2] or error
                raise SketchFillError(f"The Prefect server did not start: {cause}") from None
            finally:
                connection.close()
            return own["PREFECT_API_URL"]

        # Leaving this block closes the server's standard input, which tells it to stop.
        with process:
            yield address


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}") from None


async def _serve(listener: socket.socket) -> None:
    writing = threading.Event()

    def stop_with_parent() -> None:
        sys.stdin.read()
        if not writing.is_set():
            os._exit(0)
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    app = create_app(ephemeral=not settings.server.ui.enabled, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
    # From here the database is written, so the server must stop in good order.
    writing.set()
    settings.home.mkdir(parents=True, exist_ok=True)
    with (settings.home / "sketchfill.lock").open("w") as lock:
        # Two commands that start together must not both create the tables.
        fcntl.flock(lock, fcntl.LOCK_EX)
        await provide_database_interface().create_db()
    gc.freeze()
    gc.enable()
    await server.serve([listener])


if __name__ == "__main__":
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1]))))
    # The interpreter takes most of a second to free what Prefect imported.
    os._exit(0)
