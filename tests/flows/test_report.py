from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from sketchfill import Settings, fill
from sketchfill.cli.display import describe
from sketchfill.flows import clean_table

HOSTILE = "<script>document.title='taken'</script><img src=x onerror=alert(1)> | `[a](b)` {{7*7}}"


def test_the_report_opens_offline_and_a_tables_text_stays_text(
    browser, records, invoices, tmp_path
):
    dirty = invoices(holes=("tax", "miles")).dirty.assign(spare=float("nan"))
    true = dirty.loc[8, "tax"]
    dirty.loc[8, "tax"] = 987.65
    dirty.rename(columns={"tax": HOSTILE}).to_parquet(tmp_path / "<b>in.parquet")
    summary = clean_table(tmp_path / "<b>in.parquet", tmp_path / "out.parquet")
    assert pd.read_parquet(summary.output).loc[8, HOSTILE] == 987.65

    with browser() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := f"file://{summary.side_folder}/report.html")
        assert requests == [address] and page.title() == "out.parquet: sketchfill report"
        assert page.locator("script, img, b").count() == 0
        ruled, estimated, empty = page.locator("section").all()
        assert ruled.locator("h2").inner_text() == HOSTILE
        assert "matched 359 of 360 rows" in ruled.inner_text()
        assert ruled.locator(".suspects td").all_inner_texts() == ["8", "987.65", f"{true:.2f}"]
        assert ruled.locator(".fine circle").count() > 20
        assert ruled.locator(".act circle").count() == 1
        assert "No formula" in estimated.inner_text() and "estimate" in estimated.inner_text()
        assert "has no values" in empty.inner_text()

    for markdown in records.artifacts().values():
        html = MarkdownIt().enable("table").render(markdown)
        assert not [tag for tag in ("<script", "<img", "<a ", "<b>") if tag in html]


@pytest.fixture
def troubled(trips, prefect_server, tmp_path):
    """Clean a second night's table, in which the tax has changed and some cells are wrong."""

    def clean(**options):
        fill(trips(), formulas=trips.formulas, proposer="none").plan.save(tmp_path / "plan.json")
        table = trips(seed=1, rate=0.11)
        table.loc[[47, 208, 349], "total_amount"] += [9, 1000, -4.5]
        table.loc[[30, 90, 410], "tolls_amount"] = -9999
        table.to_parquet(tmp_path / "in.parquet")
        paths = (tmp_path / name for name in ("in.parquet", "out.parquet", "plan.json"))
        return clean_table(*paths, settings=Settings(proposer="none", **options))

    return clean


def test_every_form_of_the_report_opens_with_what_needs_attention(
    troubled, browser, fits_screens, records
):
    summary = troubled()
    with browser() as page:
        page.goto(f"file://{summary.side_folder}/report.html")
        fits_screens(page.locator("body"), "report")
        opening = page.locator(".answer").inner_text()
        total, tip = (
            page.locator("section", has=page.get_by_role("heading", name=name, exact=True))
            for name in ("total_amount", "tip_amount")
        )
        formula, *cases = total.locator(".layout code").all_inner_texts()
        assert formula == "total_amount = fare_amount + tip_amount + tolls_amount + A"
        assert cases[2:] == ['vendor == "city"', "congestion_surcharge", "otherwise", "0"]
        assert "Filled tip_amount (30), total_amount (30)" in total.inner_text()
        assert "3 rows break the rule" in total.locator("figcaption").inner_text()
        assert "solved for this column, matched 534 of 537 rows" in tip.inner_text()
        assert "congestion_surcharge" in tip.inner_text()
        assert page.get_by_text("the first 6 of 12 entries").is_visible()
        assert "Largest error bound: ±" in page.locator("section", has_text="miles").inner_text()
    cells = records.artifacts()["sketchfill-cells"]
    for text in (opening, cells, describe(summary).partition("\n\n")[0]):
        said = [
            "Needs your attention",
            "has drifted",
            "3 observed cells break",
            "tolls_amount (-9999)",
        ]
        places = [text.index(words) for words in [*said, "left empty", "are estimates"]]
        assert places == sorted(places)


def test_a_private_column_is_in_no_page_artifact_or_warning(troubled, records):
    summary = troubled(private=["tolls_amount", "zone", "tax"])
    shown = [Path(summary.side_folder, "report.html").read_text(), *records.artifacts().values()]
    text = " ".join(shown).replace("<wbr>", "")
    assert "Needs your attention" in text and "zone_fee" in text and "withheld" in text
    assert not [secret for secret in ("tolls", "-9999", "Z0", "tax", "<svg") if secret in text]


def test_a_table_with_no_holes_says_so(trips, records, tmp_path):
    trips().dropna().to_parquet(tmp_path / "in.parquet")
    summary = clean_table(tmp_path / "in.parquet", tmp_path / "out.parquet")
    report = Path(summary.side_folder, "report.html").read_text()
    for text in (report, records.artifacts()["sketchfill-cells"], describe(summary)):
        assert "Ready to use" in text and "There were no holes to fill in 420 rows." in text
