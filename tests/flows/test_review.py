from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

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


def by_rule(column):
    return column.formula + column.approximate


def test_a_changed_rule_waits_for_approval_with_or_without_review(night):
    columns, asked = night(0.08, {"net": True, "tax": True})
    assert by_rule(columns["tax"]) == 40 and len(asked) == 2
    example = next(
        question for question in asked if question.rule.column == "tax"
    ).preview.examples[0]
    assert float(example.value) == pytest.approx(0.08 * float(example.inputs["net"]), abs=0.005)
    assert night(0.08, {})[1] == []

    columns, _ = night(0.11)
    assert (columns["net"].formula, columns["tax"].unfilled) == (40, 40)
    assert columns["tax"].details[0].reason == "its rule waits for review"

    columns, (question,) = night(0.11, {"tax": True})
    assert "0.08" in question.replaces.formula and "0.11" in question.rule.formula
    assert by_rule(columns["tax"]) == 40 and not Plan.load("plan.json").held


def test_a_rejected_rule_fills_nothing_and_is_not_proposed_again(night):
    columns, _ = night(0.08, {"net": True, "tax": False})
    assert (columns["net"].formula, columns["tax"].formula) == (40, 0)
    columns, asked = night(0.08, {})
    # Nor is `tax = 0.08 * qty * price`, which gives the same values.
    assert not asked and columns["tax"].formula == 0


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


def form_parts(server, run):
    """The schema and the description of a paused run's form."""
    return server.post(f"{run}/input/filter", json={"prefix": "paused", "limit": 9}).json()


@pytest.fixture
def paused(trips, prefect_server, records, eventually, tmp_path):
    """Start a run with review, and give it while it is paused, with its summary to come."""

    @contextmanager
    def start(**options):
        plan, formulas = tmp_path / "plan.json", [*trips.formulas[:2], "tax = 0.11 * fare_amount"]
        fill(trips(), formulas=trips.formulas, proposer="none", estimate="never").plan.save(plan)
        table = trips(seed=1, rate=0.11)
        table.loc[[47, 208], "total_amount"] += 9
        table.to_parquet(source := tmp_path / "in.parquet")
        settings = Settings(formulas=formulas, proposer="none", **options)
        with ThreadPoolExecutor(1) as pool:
            summary = pool.submit(
                clean_table, source, tmp_path / "o.parquet", plan, True, settings=settings
            )
            run = f"/flow_runs/{eventually(lambda: records.latest('PAUSED'))['id']}"
            try:
                eventually(lambda: len(form_parts(prefect_server, run)) == 2)
                yield run, summary
            finally:
                prefect_server.post(f"{run}/resume", json={})

    return start


def test_the_form_says_what_each_rule_would_fill_and_the_summary_what_it_did(
    paused, prefect_server, records, browser, fits_screens
):
    with paused() as (run, summary), browser() as page:
        site = str(prefect_server.base_url).removesuffix("/api/")
        page.goto(site + run.replace("/flow_runs", "/runs/flow-run"))
        page.get_by_role("button", name="Open menu").first.click()
        page.get_by_role("menuitem", name="Resume").click()
        form = page.get_by_role("dialog")
        form.get_by_text("Rule 1: accept total_amount").wait_for()
        assert "It would fill 30 cells of total_amount and 30 cells of tip_" in form.inner_text()
        assert (
            "3 rules wait for your verdict. 1 saved rule has stopped holding." in form.inner_text()
        )
        choice = form.get_by_role("button", name="Select Rule 1: accept total_amount")
        form.get_by_text("Details and examples of each rule", exact=True).wait_for()
        fits_screens(form, "review")
        for width in (375, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            expect(choice).to_be_in_viewport(ratio=1)
        form.locator("summary").click()
        assert "otherwise" in form.locator("table").first.inner_text()
        examples = form.locator("ul").first.locator("li").all_inner_texts()
        assert len(examples) == 3 and "gets tip_amount = " in examples[1]
        assert "It replaces tax = 0.08 * fare_amount, which has drifted" in form.inner_text()
        fits_screens(form, "examples")
        form.locator("summary").click()
        choice.click()
        page.get_by_role("option", name="accept").click()
        form.get_by_role("button", name="Resume").click()
        accepted, *others = (done := summary.result()).rules
    assert accepted.filled == {"total_amount": 30, "tip_amount": 30}
    assert sorted(rule.status for rule in others) == ["lapsed", "waiting", "waiting"]
    assert not any(rule.filled for rule in others)
    assert done.violations == 2 and done.cells("unfilled") >= 90
    assert records.event("sketchfill.review.waiting")["payload"]["rules"] == 3


def test_the_form_keeps_private_columns_off_the_server_and_needs_no_choice(paused, prefect_server):
    with paused(private=["tip_amount", "zone_fee"]) as (run, summary):
        stored = str(form_parts(prefect_server, run))
    assert "tax = 0.11 * fare_amount" in stored and "30 cells of private columns" in stored
    assert not [secret for secret in ("tip_", "zone", "Z0", "tolls") if secret in stored]
    assert {rule.status for rule in summary.result().rules} == {"waiting", "lapsed"}
