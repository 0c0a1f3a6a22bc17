import logging
import os
from datetime import UTC, datetime

from prefect import flow, task
from prefect.client.orchestration import get_client
from prefect.flow_engine import run_flow
from prefect.settings import get_current_settings
from prefect.states import Scheduled

from sketchfill import Summary, fill
from sketchfill.flows import clean_table


def test_fill_and_the_flow_run_inside_a_users_flow_and_change_nothing_of_it(
    prefect_server, invoices, tmp_path
):
    table = invoices()
    table.save(tmp_path / "2024-03-01.parquet")

    def host():
        loggers = (logging.root, logging.getLogger("prefect"))
        levels = [(logger.level, logger.handlers[:]) for logger in loggers]
        return levels, get_current_settings().model_dump(), dict(os.environ)

    @task
    def mend():
        return fill(table.dirty).data

    @flow
    def pipeline():
        before = host()
        assert table.restored(mend.submit().result(), "tax")
        summary = clean_table(tmp_path / "{date}.parquet", tmp_path / "out.parquet")
        assert host() == before
        return summary

    # The subflow takes its day from the run above it, which is late.
    with get_client(sync_client=True) as client:
        late = Scheduled(scheduled_time=datetime(2024, 3, 1, 12, tzinfo=UTC))
        summary = run_flow(pipeline, client.create_flow_run(pipeline, state=late))
    assert isinstance(summary, Summary) and summary.cells("formula") == 80
