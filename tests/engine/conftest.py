"""What the engine's tests share: a real PostgreSQL server, and runs that need no Prefect one."""

import os
import shutil
import subprocess
import tempfile
from concurrent.futures import Future
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from prefect import unmapped

from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.execute.patch_store import PatchStore
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.io.destination import Destination
from sketchfill.engine.io.overlay import Overlay, fill_types
from sketchfill.engine.io.patches import Method, Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.sampling.profile import profile_table
from sketchfill.engine.settings import Settings
from sketchfill.flows import filling
from sketchfill.sketches.pipeline import make_plan
from sketchfill.tasks import chunks as tasks

PASSWORD = "p@ss/w?rd:9 é"


@dataclass
class Database:
    """Reached through psql, which shares no code with the product's driver but libpq."""

    programs: Path
    port: int
    name: str = "postgres"
    password = PASSWORD

    def uri(self, table=None, user="etl", password=PASSWORD):
        login = f"{user}:{quote(password, safe='')}" if password else user
        named = f"?table={quote(table)}" if table else ""
        return f"postgresql://{login}@127.0.0.1:{self.port}/{self.name}{named}"

    def command(self):
        return [self.programs / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", self.uri()]

    def __call__(self, statements):
        done = subprocess.run(self.command(), input=statements, text=True, capture_output=True)
        assert not done.returncode, done.stderr
        return done.stdout.splitlines()

    def columns(self, table):
        return self(
            "SELECT attname, format_type(atttypid, atttypmod), attcollation FROM pg_attribute "
            f"WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
        )

    def another(self):
        self(f"CREATE DATABASE {(name := f'db_{uuid4().hex[:8]}')}")
        return Database(self.programs, self.port, name)


@pytest.fixture(scope="session")
def postgres_server(program, free_port):
    """A server of the tests' own. PostgreSQL refuses to run as root."""
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(packaged[-1] if packaged else program("initdb")).resolve().parent
    folder, port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
    (folder / "password").write_text(PASSWORD)
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    if owner:
        shutil.chown(folder, **owner)

    def run(name, *words):
        command = [programs / name, "-D", folder / "data", *words]
        subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **owner)

    login = ["-U", "etl", "-A", "scram-sha-256", "--pwfile", "password"]
    run("initdb", *login, "-E", "UTF8", "--no-locale", "--no-sync")
    options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c timezone=Asia/Kathmandu"
    run("pg_ctl", "start", "-l", "log", "-o", options)
    yield Database(programs, port)
    run("pg_ctl", "stop", "-m", "immediate")
    shutil.rmtree(folder)


@pytest.fixture
def overlay_of(tmp_path):
    """An overlay from {column: (rows, values)}, whose patches have been to disk and back."""

    def build(fills, mark=False):
        patches = [
            Patch(name, np.array(rows), Method.FORMULA, "given", pa.array(values))
            for name, (rows, values) in fills.items()
        ]
        ledger = PatchStore(Place.of(tmp_path / "ledger"))
        ledger.save("all", patches)
        return Overlay(fill_types(patches), ledger.reader(0), mark)

    return build


class Inline:
    """A task runner that calls each task's function at once, and so needs no Prefect server."""

    def __init__(self):
        self.filled = []

    def submit(self, task, arguments):
        if task is tasks.fill_chunk:
            self.filled.append(arguments["chunk"].value)
        future = Future()
        future.set_result(task.fn(**arguments))
        return future

    def map(self, task, arguments):
        given = {n: repeat(v.value) if isinstance(v, unmapped) else v for n, v in arguments.items()}
        calls = zip(*given.values(), strict=False)
        return [self.submit(task, dict(zip(given, each, strict=True))) for each in calls]


@pytest.fixture
def worked(tmp_path, monkeypatch):
    """Fill a table on disk as the flow does, in this thread: the output, the cells, the chunks."""
    for name in ("validate", "publish"):
        monkeypatch.setattr(filling, name, getattr(tasks, name).fn)

    def work(source, plan, output=None, **options):
        settings, runner = Settings(**options), Inline()
        monkeypatch.setattr(filling, "runner_for", lambda _: nullcontext(runner))
        dataset = open_table(source, settings)
        destination = Destination.of(output or tmp_path / f"out-{uuid4().hex}", dataset, settings)
        profile = profile_table(dataset, settings, plan)
        table = filling.TableOnDisk(dataset, profile, destination, settings)
        with table.filled(make_plan(table, settings, plan, learn=plan is None).update) as staged:
            staged.publish({})
        cells = pd.read_parquet((destination.side / "cells.parquet").path)
        return destination.output.path, cells, runner.filled

    return work


@pytest.fixture
def evaluator_of():
    def build(frame):
        table = pa.Table.from_pandas(frame, preserve_index=False)
        return Evaluator(Frame.of(table, profile_columns(table)))

    return build
