"""What the command sets up around a flow. A program that embeds a flow gets none of it."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module

from sketchfill.deployments.server import LOOPBACK, local_server
from sketchfill.engine.errors import SketchFillError
from sketchfill.expectations.gate import gatekeeper
from sketchfill.flows import NO_TELEMETRY


def set_defaults(variables: dict[str, str]) -> None:
    os.environ.update({**variables, **os.environ})


def exit_on_sigterm() -> None:
    """Leave through the `with` blocks, which stop what was started."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


@dataclass(frozen=True)
class Server:
    """The Prefect server that the command's flow will report to."""

    starting: Callable[[], str] | None
    """For a temporary one, what waits for its address."""
    cleanup: ExitStack

    def connect(self) -> None:
        if self.starting:
            use_server(self.starting())
        else:
            check_server()
        self.cleanup.callback(_send_what_is_queued)


@contextmanager
def orchestration(verbose: bool) -> Iterator[Server]:
    """Start all that a flow needs, side by side."""
    set_defaults(NO_TELEMETRY)
    # Arrow's own allocator keeps a heap for each thread: a third more memory, and no faster.
    set_defaults({"ARROW_DEFAULT_MEMORY_POOL": "system"})
    if not verbose:
        # The server still gets every log. Here, a failure is one message and not a traceback.
        set_defaults({"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"})
    exit_on_sigterm()
    with ExitStack() as stack:
        stack.enter_context(gatekeeper())
        # Imports make no garbage, and looking for it costs a fifth of their time.
        gc.disable()
        from prefect.settings import get_current_settings

        configured = get_current_settings().api.url
        address = None if configured else stack.enter_context(local_server())
        import_module("sketchfill.flows.cleaning")
        gc.freeze()
        gc.enable()
        yield Server(address, stack)


def use_server(address: str) -> None:
    """Point this process, and those that it starts, at a server on this machine."""
    from prefect.context import refresh_global_settings_context

    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    os.environ["no_proxy"] = f"{direct},{LOOPBACK}" if direct else LOOPBACK
    os.environ["PREFECT_API_URL"] = address
    refresh_global_settings_context()


def check_server() -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        if fault := client.api_healthcheck():
            raise SketchFillError(
                f"The Prefect server at {client.api_url} does not answer ({fault}). "
                "Start it, or unset PREFECT_API_URL to run without one."
            )


def _send_what_is_queued() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    EventsWorker.drain_all()
