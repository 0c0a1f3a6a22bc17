"""What the command sets up around a flow. A program that embeds a flow gets none of it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module

from sketchfill.cli.signals import graceful_stop
from sketchfill.engine.errors import SketchFillError
from sketchfill.engine.imports import importing
from sketchfill.expectations.gate import suite_process
from sketchfill.flows import NO_TELEMETRY
from sketchfill.flows.server import LOOPBACK, LocalServer, flush_history, local_server

# Enough for the arrays of one batch.
KEPT_HEAP_BYTES = 48 * 2**20


def set_defaults(variables: dict[str, str]) -> None:
    os.environ.update({**variables, **os.environ})


@dataclass(frozen=True)
class Server:
    """The Prefect server that the command's flow will report to."""

    temporary: LocalServer | None
    """The one that is starting, if the user has none."""
    cleanup: ExitStack

    def connect(self) -> None:
        if self.temporary:
            use_server(self.temporary)
        else:
            check_server()
        self.cleanup.callback(flush_history)


@contextmanager
def orchestration(verbose: bool) -> Iterator[Server]:
    """Start all that a flow needs, side by side."""
    set_defaults(NO_TELEMETRY)
    # Arrow's own allocator keeps a heap for each thread: a third more memory, and no faster.
    set_defaults({"ARROW_DEFAULT_MEMORY_POOL": "system"})
    # glibc hands freed memory back to the system, only to ask for it again with the next batch. It
    # keeps twice the largest block that it has seen freed, if that is under 32 MiB.
    bytes(KEPT_HEAP_BYTES // 2)
    if not verbose:
        # The server still gets every log. Here, a failure is one message and not a traceback.
        set_defaults({"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"})
    with ExitStack() as stack:
        with importing():
            # Both processes need it, and after the fork each would import it for itself.
            import_module("pandas")
            stack.enter_context(suite_process())
            from prefect.settings import get_current_settings

            configured = get_current_settings().api.url
            temporary = None if configured else stack.enter_context(local_server())
            import_module("sketchfill.flows.cleaning")
        with graceful_stop():
            yield Server(temporary, stack)


def use_server(server: LocalServer) -> None:
    """Point this process, and those that it starts, at our server, once it answers."""
    from prefect.context import refresh_global_settings_context

    server.wait_until_ready()
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = f"{direct},{LOOPBACK}" if direct else LOOPBACK
    os.environ["PREFECT_API_URL"] = server.api_url
    os.environ["PREFECT_API_AUTH_STRING"] = server.password
    refresh_global_settings_context()


def check_server() -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if fault := client.api_healthcheck():
            raise SketchFillError(
                f"The Prefect server at {client.api_url} does not answer ({fault}). "
                "Start it, or unset PREFECT_API_URL to run without one."
            )
