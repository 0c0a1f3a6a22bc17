"""What a reviewer is told that a rule would fill is what it then fills."""

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from sketchfill import Settings
from sketchfill.engine.io.memory import in_memory
from sketchfill.engine.review import preview
from sketchfill.engine.review.questions import judged, questions, unrecorded
from sketchfill.flows.review_form import review_form
from sketchfill.sketches.pipeline import PipelineStages, clean_in_memory


def review(table, formulas, accepted, plan=None):
    """The question about each column's rule, the summary and the plan."""
    asked = {}

    def reviewer(update, profile):
        asked.update({each.rule.column: each for each in questions(update, profile)})
        return judged(update, {asked[name].key: verdict for name, verdict in accepted.items()})

    settings = Settings(formulas=formulas, proposer="none", estimate="never")
    planned, _, summary = clean_in_memory(
        in_memory(table), settings, plan, True, PipelineStages(review=reviewer)
    )
    return asked, summary, planned.update.plan


def filled(summary):
    return {column.name: column.formula for column in summary.columns if column.formula}


@pytest.mark.parametrize("rows", [400, 110_000])
def test_every_column_and_every_row_is_counted(invoices, rows):
    table = invoices(rows, holes=("net", "qty", "miles")).dirty
    asked, summary, _ = review(table, ["net = qty * price"], {"net": True})
    seen = asked["net"].preview
    assert seen.exact == filled(summary) and seen.exact.keys() == {"net", "qty"}
    assert [(each.row, each.column) for each in seen.examples] == [
        (2, "net"),
        (3, "qty"),
        (12, "net"),
    ]
    assert [list(each.inputs) for each in seen.examples[:2]] == [["price", "qty"], ["net", "price"]]


def test_what_the_rules_in_force_fill_already_is_not_counted(invoices):
    table, formulas = invoices().dirty, ["net = qty * price", "tax = 0.08 * net"]
    table.loc[2, "tax"] = np.nan
    _, _, plan = review(table, formulas, {"net": True})
    asked, summary, _ = review(table, formulas, {"tax": True}, plan)
    assert asked["tax"].effect == "It would fill 41 cells of tax."
    assert asked["tax"].preview.examples[0].inputs == {"net": str(invoices().truth["net"][2])}
    assert [rule.filled for rule in summary.rules] == [{"net": 40}, {"tax": 41}]


@pytest.mark.parametrize("limit", [preview.WHOLE_CELLS, 1000])
def test_a_rule_across_rows_is_counted_whole_or_says_that_it_was_not(monkeypatch, limit):
    monkeypatch.setattr(preview, "WHOLE_CELLS", limit)
    level = pd.Series(np.random.default_rng(0).integers(0, 900, 101_000))
    table = pd.DataFrame({"level": level, "rise": level.diff().mask(level.index % 100 == 50)})
    asked, summary, _ = review(table, ["rise = level - lag(level)"], {"rise": True})
    whole = asked["rise"].preview.exact == filled(summary)
    assert whole == (limit > 1000) == ("sample" not in asked["rise"].effect)


def test_an_example_shows_only_what_its_own_case_reads(invoices):
    table = invoices(holes=()).dirty.assign(far=lambda t: t.index % 2)
    table["due"] = (table["net"] + table["far"] * table["miles"]).round(2).mask(table.index < 2)
    asked, _, _ = review(table, ["due = net + miles if far == 1 else net"], {})
    near, far = asked["due"].preview.examples
    assert ([*near.inputs], [*far.inputs]) == (["far", "net"], ["far", "miles", "net"])


def test_the_form_folds_away_where_a_rule_fails_and_keeps_a_tables_text_as_text(invoices):
    shop = "</details><img src=x> `[a](http://b)` |"
    table = invoices(holes=("net",)).dirty.assign(shop="main")
    table.loc[5::37, ["shop", "net"]] = shop, 1.0
    asked, _, _ = review(table.rename(columns={"qty": "<b>"}), ["net = col('<b>') * price"], {})
    form = review_form([asked["net"]])
    assert "for where it fails" in form.model_fields["rule_1"].description
    html = MarkdownIt().enable("table").render(form._description)
    assert "It fails where <code>shop is" in html and html.count("</details>") == 1
    assert not [tag for tag in ("<img", "<a ", "<b>") if tag in html]


def test_an_example_writes_a_duration_as_one():
    took = pd.to_timedelta(pd.Series(np.random.default_rng(0).integers(60, 9000, 80)), "s")
    table = pd.DataFrame({"out": took, "both": (2 * took).mask(took.index == 0)})
    asked, _, _ = review(table, ["both = 2 * out"], {})
    assert pd.Timedelta(asked["both"].preview.examples[0].value) == 2 * took[0]


def test_a_verdict_that_the_plan_does_not_hold_is_named(invoices):
    formulas = ["net = qty * price", "tax = 0.08 * net"]
    asked, _, plan = review(invoices().dirty, formulas, {"net": True, "tax": False})
    net, tax = asked["net"].key, asked["tax"].key
    assert unrecorded(plan, {net: True, tax: False}) == {}
    lost = unrecorded(plan, {net: False, tax: True, "gone": False})
    assert "accepted" in lost[net] and "rejected" in lost[tax] and "no longer" in lost["gone"]
