import os
import traceback
from pathlib import Path

import pandas as pd
import pytest

from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.execute.staging import explained, staging
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.io.destination import Destination
from sketchfill.engine.io.place import Place
from sketchfill.engine.settings import Settings


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in.parquet", "past.parquet", "raw/a.parquet", "raw/b.parquet", "mine/notes"):
        Path(name).parent.mkdir(exist_ok=True)
        pd.DataFrame({"x": [1]}).to_parquet(name)
    Path("link.parquet").symlink_to("in.parquet")
    Path("twin.parquet").hardlink_to("in.parquet")
    os.mkfifo("pipe")


def publish(text, source="raw", **side_files):
    dataset = open_table(source, Settings())
    destination = Destination.of("out", dataset)
    with explained(dataset, destination), staging(destination, text, dataset.rows) as stage:
        for place in ((stage.side / "cells.parquet"), *map(stage.file, dataset.parts)):
            place.write_bytes(text.encode())
        stage.publish(dataset, {"plan.json": text, **side_files})


def contents(folder):
    return {path.name: path.read_text() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("in.parquet", "raw/../in.parquet", "is the input"),
        ("in.parquet", "twin.parquet", "is the input"),
        ("link.parquet", "in.parquet", "is the input"),
        ("in.parquet", "past.parquet", "would replace the history"),
        ("in.parquet", "mine", "is a folder"),
        ("in.parquet", "past.parquet/out.parquet", "not a folder|Not a directory"),
        ("in.parquet", "pipe", "device or a pipe"),
        ("in.parquet", "out.orc", "not supported"),
        ("in.parquet", "out.ods", "only as .xlsx"),
        ("raw", "raw/clean", "one is inside the other"),
        ("raw", ".", "one is inside the other"),
        ("raw", "in.parquet", "is a file"),
        ("raw", "mine", "holds notes, which would be lost"),
    ],
)
def test_a_harmful_output_is_refused(source, output, message):
    dataset = open_table(source, Settings(history="past.parquet"))
    with pytest.raises(InputError, match=message):
        Destination.of(output, dataset)


def test_an_unwritable_folder_is_refused(monkeypatch):
    Path("mine").chmod(0o555)
    if os.geteuid() == 0:
        monkeypatch.setattr(os, "access", lambda path, _: bool(path.stat().st_mode & 0o200))
    with pytest.raises(InputError, match="mine is not writable"):
        Destination.of("mine/new/out.parquet", open_table("in.parquet", Settings()))


def test_an_earlier_folder_is_replaced_whole():
    publish("first")
    Path("raw/b.parquet").unlink()
    Path("_out.sketchfill/notes").write_text("mine")
    publish("second")
    assert contents("out") == {"a.parquet": "second"}
    assert contents("_out.sketchfill").items() >= {("plan.json", "second"), ("notes", "mine")}
    assert not list(Path().glob(".*"))


def test_a_failure_between_the_renames_restores_the_earlier_folder(monkeypatch):
    publish("first")
    move = Place.move

    def failing(place, target):
        if target.name == "out" and place.name != "earlier":
            raise KeyboardInterrupt
        move(place, target)

    monkeypatch.setattr(Place, "move", failing)
    with pytest.raises(KeyboardInterrupt):
        publish("second")
    assert contents("out") == {"a.parquet": "first", "b.parquet": "first"}


def test_two_runs_never_write_one_output_and_leftovers_are_cleared():
    with staging(Destination(Place.of("out")), "unfinished", 1) as stage:
        (stage.side / "cells.parquet").write_bytes(b"")
        with pytest.raises(SketchFillError, match="Another run is writing"):
            publish("rival")
        assert (stage.side / "cells.parquet").exists()
    assert (stage.side / "cells.parquet").exists()
    publish("later")
    assert not list(Path().glob(".*"))


def test_a_side_folder_loses_what_only_an_earlier_run_wrote():
    publish("first", **{"left_out/a.csv": "", "plan.fitted-1.json": "", "report.html": ""})
    Path("_out.sketchfill/model.txt").write_text("sent")
    publish("second")
    kept = {"cells.parquet", "files.json", "model.txt", "plan.json"}
    assert {*Place.of("_out.sketchfill").files()} == kept


def test_rows_that_a_change_of_format_leaves_out_are_kept():
    Path("in.csv").write_text("Sales\n\na,b\n1,2\n3,4\n")
    publish("first", "in.csv")
    assert Path("_out.sketchfill/left_out.csv").read_text().startswith("1,Sales")


def test_a_failure_after_the_output_is_published_says_so(monkeypatch):
    publish("first")
    move = Place.move

    def failing(place, target):
        if target.path.endswith("_out.sketchfill/cells.parquet"):
            raise OSError("no room")
        move(place, target)

    monkeypatch.setattr(Place, "move", failing)
    with pytest.raises(SketchFillError, match=r"out was published, but its side folder .* no room"):
        publish("second")
    assert not Path("_out.sketchfill/cells.parquet").exists()


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def modes(*folders):
    paths = [path for folder in map(Path, folders) for path in (folder, *folder.rglob("*"))]
    return {path.stat().st_mode & 0o777 for path in paths}


@pytest.mark.parametrize(
    ("source", "private", "mode", "expected"),
    [
        ("in.parquet", "in.parquet", 0o644, {0o644, 0o755}),
        ("in.parquet", "in.parquet", 0o400, {0o600, 0o700}),
        ("in.parquet", "in.parquet", 0o640, {0o640, 0o750}),
        ("in.parquet", "out", 0o600, {0o600, 0o700}),
        ("raw", "raw", 0o700, {0o600, 0o700}),
        ("raw", "raw/b.parquet", 0o600, {0o600, 0o700}),
        ("raw", "out", 0o750, {0o640, 0o750}),
    ],
)
def test_nothing_is_more_readable_than_the_input_or_the_earlier_output(
    usual_umask, source, private, mode, expected
):
    for path in map(Path, ("in.parquet", "raw/a.parquet", "raw/b.parquet", "raw")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    publish("first", source)
    Path(private).chmod(mode)
    publish("second", source)
    assert modes("out", "_out.sketchfill") == expected


def test_unfinished_work_and_a_transcript_are_private_too(usual_umask):
    Path("past.parquet").chmod(0o600)
    destination = Destination.of("out", open_table("in.parquet", Settings(history="past.parquet")))
    (destination.side / "model.txt").write_bytes(b"rows")
    with staging(destination, "key", 1) as stage:
        (stage.side / "cells.parquet").write_bytes(b"rows")
        assert modes(destination.side.path, stage.folder.path) == {0o600, 0o700}
        assert Path(destination.work.path).stat().st_mode & 0o077 == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_the_output_goes_to_the_group_that_could_read_the_input(usual_umask):
    os.chown("in.parquet", -1, 4242)
    Path("in.parquet").chmod(0o640)
    publish("first", "in.parquet")
    assert {Path(name).stat().st_gid for name in ("out", "_out.sketchfill")} == {4242}


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_that_is_written_again_keeps_its_mode(usual_umask, mode):
    Path("plan.json").touch()
    Path("plan.json").chmod(mode)
    Place.of("plan.json").write_bytes(b"{}")
    assert modes("plan.json") == {mode}


SECRET = "hunter2"
LOCAL = "endpoint_override=127.0.0.1:1&scheme=http"


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        (f"s3://me:{SECRET}@lake/a b?region=x&{LOCAL}", "s3://lake/a b"),
        (f"abfs://lake@acct.dfs.core.windows.net/t?sig={SECRET}", None),
        (f"abfss://acct.blob.core.windows.net/lake/t?sv=1&sig={SECRET}", None),
        (f"abfs://:{SECRET}A@127.0.0.1:1/acct/lake/t", "abfs://127.0.0.1:1/acct/lake/t"),
    ],
)
def test_a_place_is_shown_without_its_secret(monkeypatch, uri, shown):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    place = Place.of(uri)
    assert str(place) == (shown or uri.partition("?")[0])
    assert SECRET not in repr(place)


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        (f"s3://me:{SECRET}/more@lake/t", "Cannot reach"),
        (f"s3://me:{SECRET} %@lake/t?{LOCAL}", "Cannot reach"),
        (f"gs://anonymous@lake/t?{LOCAL}&{SECRET}=1", "Cannot reach"),
        (f"abfs://:{SECRET}/more@127.0.0.1:1/acct/lake/t", "Cannot reach"),
        (f"abfs://lake/t?sig={SECRET}", "Name the account"),
        (f"hdfs://me:{SECRET}@cluster/t", "hdfs:// is not supported"),
        (f"https://example.com/t.csv?token={SECRET}", "https:// is not supported"),
    ],
)
def test_a_wrong_uri_is_refused_without_its_secret(uri, message):
    with pytest.raises(InputError, match=message) as caught:
        Place.of(uri)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
