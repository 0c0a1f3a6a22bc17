"""Scoring the product on a user's own table."""

import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sketchfill import InputError, Settings
from sketchfill.cli.display import describe_evaluation
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.evaluation.hiding import Hidden, hide
from sketchfill.engine.evaluation.scores import MethodScore
from sketchfill.engine.evaluation.verdicts import verdicts
from sketchfill.engine.settings.hiding import Hiding
from sketchfill.flows import evaluate_table


def frame_of(table):
    arrow = pa.table(table)
    return Frame.of(arrow, profile_columns(arrow))


def test_each_mechanism_hides_what_it_says():
    rng = np.random.default_rng(0)
    frame = frame_of({"own": rng.normal(size=4000), "other": rng.normal(size=4000)})
    hiding = Hiding(mechanisms=("MCAR", "MAR", "MNAR"), shares=(0.2,))
    trials = {each.mechanism: each.index for each in hide(frame, hiding, Settings(keep=["other"]))}
    larger = {
        mechanism: [name for name in frame.columns if frame[name][index].mean() > 0.2]
        for mechanism, index in trials.items()
    }
    assert larger == {"MCAR": [], "MAR": ["other"], "MNAR": ["own"]}
    assert {len({*index}) for index in trials.values()} == {800}


def test_the_measures_of_a_worked_case():
    frame = frame_of({"n": [2, 4, 6, 8, 9, 11]})
    hidden = Hidden("n", "MCAR", 0.5, np.arange(4))
    score = MethodScore.of(hidden, frame, "m", np.array([2, 4, 9, np.nan]), 1.0)
    # The empty cell counts as 10, the mean of the two that were not hidden.
    assert (score.filled, score.accuracy, score.mae) == (0.75, 0.5, 1.25)
    assert (score.rmse, score.r2) == pytest.approx((13**0.5 / 2, 1 - 13 / 20))
    failed = MethodScore.of(hidden, frame, "m", np.full(4, np.nan), 2.0)
    both = MethodScore.overall([score, failed])
    assert (both.accuracy, both.find_accuracy, both.seconds) == (0.25, 0.5, 3.0)


def test_the_command_scores_beside_clr_and_the_mean(prefect_server, invoices, browser, tmp_path):
    name = "<b>miles</b>"
    invoices().dirty.rename(columns={"miles": name}).to_parquet(tmp_path / "in.parquet")
    words = ["sketchfill", "evaluate", "in.parquet", "--column", "net", "--column", name]
    words += ["--mechanism", "MAR", "--share", "0.1", "--share", "0.3", "--json"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    cases = json.loads(done.stdout)["cases"]
    assert [(case["mechanism"], case["share"]) for case in cases] == [("MAR", 0.1), ("MAR", 0.3)]
    scores = pd.DataFrame(cases[1]["scores"]).set_index(["column", "method"])
    assert scores.loc[("net", "sketchfill"), ["cells", "accuracy"]].tolist() == [108, 1]
    assert scores.loc[("net", "CLR"), "accuracy"] < 0.5
    assert scores.loc[(name, "sketchfill"), "r2"] > 0.9 > 0.1 > scores.loc[(name, "mean"), "r2"]
    with browser() as page:
        page.goto((tmp_path / "sketchfill-evaluation.html").as_uri())
        assert page.get_by_role("heading", name=name).count() == 2


def hidden_row(table, name):
    (hidden,) = hide(frame_of(table), Hiding(), Settings(columns=[name]))
    return next(row for row in hidden.index if table.loc[row].notna().all())


def test_each_column_gets_a_verdict_and_a_wrong_cell_is_explained(
    trips, records, browser, fits_screens, tmp_path
):
    table = trips()
    table.loc[row := hidden_row(table, "total_amount"), "tolls_amount"] += 3000
    table.loc[480:, "tax"] = trips(rate=0.11).tax
    table.to_parquet(source := tmp_path / "in.parquet")
    source.chmod(0o600)
    columns = ["total_amount", "zone_fee", "tax", "miles", "driver_id"]
    settings = Settings(columns=columns, formulas=trips.formulas, proposer="none")
    evaluation = evaluate_table(source, tmp_path / "p.html", settings=settings)
    assert (tmp_path / "p.html").stat().st_mode & 0o077 == 0
    own = {s.column: s for s in evaluation.cases[0].scores if s.method == "sketchfill"}
    assert own["total_amount"].r2 < -10 and own[None].r2 > 0.9
    with browser() as page:
        page.goto((tmp_path / "p.html").as_uri())
        fits_screens(page.locator("body"), "evaluation")
        assert [line.split("\n") for line in page.locator(".verdict").all_inner_texts()] == [
            ["zone_fee", "Exact"],
            ["tax", "Mostly exact"],
            ["total_amount", "Mostly exact"],
            ["miles", "Estimated"],
            ["driver_id", "Not filled"],
        ]
        _, tax, total, *_ = page.locator("section").all_inner_texts()
        assert "It fails where the row number is above 479" in tax
        assert f"Row {row} has" in total and "Tolerance: ±0.01" in total
        assert {"CLR", "FindAccuracy"} <= {*page.locator("dt").all_inner_texts()}
    artifact = records.artifacts()["sketchfill-evaluation"]
    for text in (total, artifact, " ".join(describe_evaluation(evaluation).split())):
        assert "fare_amount + tip_amount + tolls_amount + A" in text
        assert re.search(r"is probably wrong. That takes R² from 0.9\d+ down to -", text)


def test_text_is_scored_by_the_share_that_is_right(trips, prefect_server, tmp_path):
    table = trips()[["fare_amount", "vendor"]]
    table["length"] = np.where(table["fare_amount"] > 20, "long", "short")
    table.to_parquet(tmp_path / "in.parquet")
    settings = Settings(keep=["fare_amount"], proposer="none")
    (case,) = evaluate_table(tmp_path / "in.parquet", settings=settings).cases
    length, vendor = verdicts(case)
    own, _, commonest = length.scores
    assert (length.name, length.title, vendor.title) == ("length", "Estimated", "Not filled")
    assert own.accuracy > 0.9 > commonest.accuracy > 0.5 and own.rmse is None
    assert "The commonest value is right in" in length.reasons and "claimed" in length.reasons


def test_a_private_column_stays_off_the_page_and_the_artifact(trips, records, tmp_path):
    table = trips()
    table.loc[hidden_row(table, "total_amount"), "tolls_amount"] += 3000
    table.to_parquet(tmp_path / "in.parquet")
    options = {"private": ["tolls_amount", "miles"], "formulas": trips.formulas, "proposer": "none"}
    settings = Settings(columns=["total_amount", "miles"], **options)
    evaluate_table(tmp_path / "in.parquet", tmp_path / "p.html", settings=settings)
    page = (tmp_path / "p.html").read_text(encoding="utf-8")
    for text in (page, records.artifacts()["sketchfill-evaluation"]):
        assert "total_" in text and "withheld" in text
        assert not [secret for secret in ("miles", "tolls", "the rule gives") if secret in text]


@pytest.mark.parametrize(
    ("page", "options", "words"),
    [
        ("in.parquet", {}, "name an .html file"),
        ("p.html", {"columns": ["nett"]}, "Did you mean 'net'"),
        ("p.html", {"keep": ["qty", "price", "net", "tax", "miles"]}, "nothing to evaluate"),
    ],
)
def test_wrong_options_write_nothing(prefect_server, invoices, tmp_path, page, options, words):
    source = invoices().save(tmp_path / "in.parquet")
    before = source.read_bytes()
    with pytest.raises(InputError, match=words):
        evaluate_table(source, tmp_path / page, settings=Settings(**options))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


class KnowsOneFormula(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        message = {"content": "```python\nnet = qty * price\n```"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), KnowsOneFormula) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/v1"
        yield {"model": "m", "base_url": address, "columns": ["net", "tax"], "retry_limit": 0}
        server.shutdown()


def test_a_model_is_scored_with_no_search_and_no_estimates(
    prefect_server, invoices, model, tmp_path
):
    source = invoices().save(tmp_path / "in.parquet")
    (case,) = evaluate_table(source, tmp_path / "p.html", settings=Settings(**model)).cases
    own = [(s.column, s.filled, s.find_accuracy) for s in case.scores if s.method == "model"]
    assert own == [("net", 1, 1), ("tax", 0, None), (None, 0.5, 1)]
    assert "for 'tax'" in (tmp_path / "p.html.model.txt").read_text(encoding="utf-8")


def test_one_limit_holds_for_all_columns(prefect_server, invoices, model, tmp_path):
    source = invoices().save(tmp_path / "in.parquet")
    evaluation = evaluate_table(source, settings=Settings(**model, max_calls=5))
    assert evaluation.model.calls == 5
    assert "limit of 5 calls" in evaluation.model.stopped
    assert {score.column for score in evaluation.cases[0].scores} == {"net", None}
