from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest

from sketchfill import Plan, Settings, fill
from sketchfill.flows import clean_table
from sketchfill.flows.review import reviewed_by


@pytest.fixture
def night(prefect_server, invoices, tmp_path, monkeypatch):
    """Run the flow. `verdicts` by column turn review on; what was asked comes back too."""
    monkeypatch.chdir(tmp_path)

    def run(rate, verdicts=None, estimate="useful"):
        table, asked = invoices(seed=int(rate * 100), rate=rate), []

        def reviewer(questions):
            asked.extend(questions)
            return {q.key: verdicts[q.rule.column] for q in questions if q.rule.column in verdicts}

        review, settings = verdicts is not None, Settings(estimate=estimate)
        with reviewed_by(reviewer) if review else nullcontext():
            source = table.save("in.parquet")
            summary = clean_table(source, "out.parquet", "plan.json", review, settings=settings)
        assert not table.wrong(pd.read_parquet("out.parquet"), "net")
        return {column.name: column for column in summary.columns}, asked

    return run


def test_a_changed_rule_waits_for_approval_with_or_without_review(night):
    columns, asked = night(0.08, {"net": True, "tax": True})
    assert columns["tax"].formula == 40 and len(asked) == 2
    example = next(question for question in asked if question.rule.column == "tax").examples[0]
    assert float(example.value) == pytest.approx(0.08 * float(example.inputs["net"]), abs=0.005)
    assert night(0.08, {})[1] == []

    columns, _ = night(0.11)
    assert (columns["net"].formula, columns["tax"].unfilled) == (40, 40)
    assert columns["tax"].details[0].reason == "its rule waits for review"

    columns, (question,) = night(0.11, {"tax": True})
    assert "0.08" in question.replaces.formula and "0.11" in question.rule.formula
    assert columns["tax"].formula == 40 and not Plan.load("plan.json").held


def test_a_rejected_rule_fills_nothing_and_is_not_proposed_again(night):
    columns, _ = night(0.08, {"net": True, "tax": False})
    assert (columns["net"].formula, columns["tax"].formula) == (40, 0)
    columns, asked = night(0.08, {"tax": True})
    assert asked == [] and columns["tax"].formula == 0


def test_the_column_of_a_rejected_rule_may_go(night, invoices):
    night(0.08, {"net": True, "tax": False})
    invoices().dirty.drop(columns="tax").to_parquet("in.parquet")
    assert clean_table("in.parquet", "out.parquet", "plan.json").cells("formula") == 40


def test_approval_does_not_survive_an_edit(night, invoices):
    night(0.08, {"net": True, "tax": True})
    plan = Path("plan.json")
    head, approvals = plan.read_text().split('"approvals"')
    plan.write_text(head.replace("0.08 ", "0.11 ") + '"approvals"' + approvals)
    result = fill(invoices(rate=0.11).dirty, plan=plan)
    assert result.data["tax"].isna().sum() == 40
    assert {rule.column: rule.status for rule in result.summary.rules}["tax"] == "waiting"


def test_a_flow_without_a_deployment_pauses_for_the_ui(
    prefect_server, records, eventually, invoices, tmp_path
):
    source, output = invoices(holes=("net",)).save(tmp_path / "in.parquet"), tmp_path / "o.parquet"
    with ThreadPoolExecutor(1) as pool:
        summary = pool.submit(clean_table, source, output, review=True)
        paused = eventually(lambda: records.latest("PAUSED"))
        resume = f"/flow_runs/{paused['id']}/resume"
        answer = {"run_input": {"rule_1": "accept"}}
        eventually(lambda: prefect_server.post(resume, json=answer).json()["status"] == "ACCEPT")
        assert summary.result().cells("formula") == 40
    assert records.event("sketchfill.review.waiting")["payload"]["rules"] == 1
