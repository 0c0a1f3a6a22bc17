import pandas as pd
from markdown_it import MarkdownIt

from sketchfill.flows import clean_table

HOSTILE = "<script>document.title='taken'</script><img src=x onerror=alert(1)> | `[a](b)` {{7*7}}"


def test_the_report_opens_offline_and_a_tables_text_stays_text(
    browser, records, invoices, tmp_path
):
    dirty = invoices(holes=("tax", "miles")).dirty.assign(spare=float("nan"))
    true = dirty.loc[8, "tax"]
    dirty.loc[8, "tax"] = 999.99
    dirty.rename(columns={"tax": HOSTILE}).to_parquet(tmp_path / "<b>in.parquet")
    summary = clean_table(tmp_path / "<b>in.parquet", tmp_path / "out.parquet")
    assert pd.read_parquet(summary.output).loc[8, HOSTILE] == 999.99

    with browser() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := f"file://{summary.side_folder}/report.html")
        assert requests == [address] and page.title() == "out.parquet: sketchfill report"
        assert page.locator("script, img, b").count() == 0
        ruled, estimated, empty = page.locator("section").all()
        assert ruled.locator("h2").inner_text() == HOSTILE
        assert "unseen rows" in ruled.inner_text() and "Sketch" in ruled.inner_text()
        assert ruled.locator("details td").all_inner_texts() == ["8", "999.99", f"{true:.2f}"]
        assert (
            ruled.locator("circle.hit").count() > 20 and ruled.locator("circle.miss").count() == 1
        )
        assert "No formula" in estimated.inner_text() and "estimate" in estimated.inner_text()
        assert "has no values" in empty.inner_text()

    for markdown in records.artifacts().values():
        html = MarkdownIt().enable("table").render(markdown)
        assert not [tag for tag in ("<script", "<img", "<a ", "<b>") if tag in html]
