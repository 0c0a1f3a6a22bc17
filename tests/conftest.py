"""What many tests share: one real Prefect server, and a table with known formulas."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

# Before Prefect is imported: no test may reach a developer's own server, profile or database.
HOME = tempfile.mkdtemp(prefix="prefect-home-")
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(
    DO_NOT_TRACK="1",
    PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    PREFECT_HOME=HOME,
    PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_SERVER_EPHEMERAL_ENABLED="false",
)


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


def _eventually(probe, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"waited in vain for {probe}"
        time.sleep(0.2)
    return found


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _background(*command, **options):
    process = psutil.Popen([str(word) for word in command], stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family[:1]:
            member.terminate()
        for member in psutil.wait_procs(family, timeout=10)[1]:
            member.kill()


@pytest.fixture(scope="session")
def eventually():
    """Poll a function until it gives something true, and return that."""
    return _eventually


@pytest.fixture(scope="session")
def free_port():
    return _free_port


@pytest.fixture(scope="session")
def background():
    """Run a command for the length of a `with` block."""
    return _background


@pytest.fixture(scope="session")
def program():
    """Find a program. Without it the test is skipped, except in CI, which installs them all."""

    def find(name):
        if not (path := shutil.which(name)):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


class _Patient(httpx.HTTPTransport):
    """The server answers 503 while its SQLite database is locked. Prefect's client retries too."""

    def handle_request(self, request):
        while (response := super().handle_request(request)).status_code == 503:
            response.close()
            time.sleep(0.2)
        return response


@pytest.fixture(scope="session")
def prefect_server():
    """A client of a real server, to which flows in this process and in commands report."""
    port = _free_port()
    address = f"http://127.0.0.1:{port}/api"
    settings = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "2",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "1000",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    }
    start = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", port]
    log = Path(HOME, "server.log")
    with (
        log.open("w") as out,
        _background(*start, env=os.environ | settings, stdout=out, stderr=out) as server,
        httpx.Client(base_url=address, timeout=60, transport=_Patient()) as client,
    ):
        from prefect.context import refresh_global_settings_context
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        def answers():
            assert server.poll() is None, f"the server stopped:\n{log.read_text()}"
            with suppress(httpx.TransportError):
                return client.get("/health").is_success

        _eventually(answers, 300)
        os.environ["PREFECT_API_URL"] = address
        refresh_global_settings_context()
        yield client
        APILogWorker.drain_all()
        EventsWorker.drain_all()


@pytest.fixture(scope="session")
def browser(program):
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    path = program("chromium")

    # Playwright runs an event loop while it is open, so it is opened only for a block.
    @contextmanager
    def page():
        with sync_playwright() as playwright:
            opened = playwright.chromium.launch(executable_path=path, args=quiet).new_page()
            opened.set_default_timeout(60_000)
            yield opened

    return page


@dataclass
class Invoices:
    truth: pd.DataFrame
    dirty: pd.DataFrame

    def save(self, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        self.dirty.to_parquet(path)
        return path

    def wrong(self, filled, column):
        """How many cells hold a value that is not the true one, to a cent."""
        return int(((filled[column] - self.truth[column]).abs() > 0.0101).sum())

    def restored(self, filled, column):
        return filled[column].notna().all() and not self.wrong(filled, column)


@pytest.fixture(scope="session")
def invoices():
    """Make a table in which net = qty * price and tax = rate * net, and `miles` has no formula."""

    def make(rows=400, seed=0, rate=0.08, holes=("net", "tax")):
        random = np.random.default_rng(seed)
        truth = pd.DataFrame({"qty": random.integers(1, 40, rows)})
        truth["price"] = random.integers(500, 9000, rows) / 100
        truth["net"] = (truth["qty"] * truth["price"]).round(2)
        truth["tax"] = (truth["net"] * rate).round(2)
        truth["miles"] = (truth["qty"] * 30 + random.normal(300, 60, rows)).round(2)
        place = np.arange(rows) % 10
        dirty = truth.assign(**{n: truth[n].mask(place == 2 + i) for i, n in enumerate(holes)})
        return Invoices(truth, dirty)

    return make
