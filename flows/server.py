"""A Prefect server on loopback that lasts as long as the process that started it.

Prefect's own temporary server has no password, migrates the user's `prefect.db`, and outlives a
process that is killed. This one has a password and a database of its own, and ends with its
parent however that ends.
"""

import asyncio
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import IO

from sketchfill.engine.errors import InputError, SketchFillError, cause_of
from sketchfill.engine.imports import importing

LOOPBACK = "127.0.0.1"
# The first start creates the database, which takes minutes on a machine that is overloaded.
START_SECONDS = 300
# Sending and storing the last of a run's history takes a second or two. Each gets this long,
# after which a finished run matters more than its history.
STOP_SECONDS = 15
SETTINGS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # With batches of one, the recorder falls behind and drops the task history at exit.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@dataclass
class LocalServer:
    port: int
    password: str = field(repr=False)
    """In Prefect's form, `user:password`."""
    process: "subprocess.Popen[bytes]"
    log: IO[str]
    ready: bool = False

    @property
    def api_url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/api"

    def wait_until_ready(self) -> None:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except OSError as error:
            self.log.seek(0)
            cause = self.log.read().strip().rpartition("\n")[2] or error
            raise SketchFillError(f"The Prefect server did not start: {cause}") from None
        finally:
            connection.close()
        self.ready = True

    def stop(self) -> None:
        try:
            self.process.communicate(b"\n", timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            # Before it is ready it may be migrating the database. It then ends by itself.
            if self.ready:
                self.process.kill()
                self.process.wait()


@contextmanager
def local_server(port: int = 0, ui: bool = False, password: str = "") -> Iterator[LocalServer]:
    """Start the server, without waiting for it. Only with the UI does it run schedules too."""
    database = _database()
    password = password or f"sketchfill:{secrets.token_urlsafe()}"
    with tempfile.TemporaryFile("w+") as log:
        # The port is ours before the server starts, and requests queue there until it has.
        with _listen(port) as listener:
            port = listener.getsockname()[1]
            origin = f"http://{LOOPBACK}:{port}"
            own = {
                "PREFECT_API_URL": f"{origin}/api",
                # Other users can read a process's arguments, but not its environment.
                "PREFECT_API_AUTH_STRING": password,
                "PREFECT_SERVER_API_AUTH_STRING": password,
                "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{database}",
                "PREFECT_SERVER_UI_ENABLED": str(ui),
                # By default any page that is open in the user's browser could call the API.
                "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
            }
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), f"{database}.lock"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                env={**os.environ, **SETTINGS, **own},
                start_new_session=True,
            )
        server = LocalServer(port, password, process, log)
        try:
            yield server
        finally:
            server.stop()


def flush_history() -> None:
    """Send the logs and events that Prefect has queued, unless the server has stopped reading."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=STOP_SECONDS)
    EventsWorker.drain_all(timeout=STOP_SECONDS)


def _database() -> Path:
    """Our database's file, in a folder that only its owner can open."""
    from prefect.settings import get_current_settings

    folder = get_current_settings().home.absolute() / "sketchfill"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SketchFillError(
            f"Cannot create {folder} for the run's history: {cause_of(error)}. "
            "Set PREFECT_HOME to a folder that can be written."
        ) from None
    return folder / "server.db"


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}") from None


async def _serve(listener: socket.socket, lock_file: str) -> None:
    migrating, server = threading.Lock(), None

    def stop_with_parent() -> None:
        # The parent writes a byte, or its death closes the pipe.
        sys.stdin.read(1)
        with migrating:
            if server and server.started:
                server.should_exit = True
                time.sleep(STOP_SECONDS)
            os._exit(0)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    with importing():
        import uvicorn
        from filelock import FileLock
        from prefect.server.api.server import create_app
        from prefect.server.database import provide_database_interface
        from prefect.settings import get_current_settings

        app = create_app(ephemeral=not get_current_settings().server.ui.enabled, final=True)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
        # Two commands that start together must not both create the tables.
        with FileLock(lock_file), migrating:
            await provide_database_interface().create_db()
    await server.serve([listener])
    # Leaving the event loop would wait for stray tasks, and the interpreter takes most of a
    # second to free what Prefect imported.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2]))
