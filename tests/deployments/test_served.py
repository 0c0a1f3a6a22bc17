"""Deployments, run by `sketchfill serve` and by a worker against a real server."""

import json
import re
import subprocess
from datetime import UTC, datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest

from sketchfill import Plan, Settings

ZONE = "Pacific/Kiritimati"


@pytest.fixture
def server(prefect_server, eventually):
    class Server:
        url = str(prefect_server.base_url).removesuffix("api/")

        def deployment(self, name):
            path = f"/deployments/name/{name}"
            return eventually(lambda: (got := prefect_server.get(path)).is_success and got.json())

        def start(self, deployment, **request):
            path = f"/deployments/{deployment['id']}/create_flow_run"
            return prefect_server.post(path, json=request).raise_for_status().json()

        def runs(self, deployment, state):
            only = {"deployments": {"id": {"any_": [deployment["id"]]}}}
            runs = prefect_server.post("/flow_runs/filter", json=only).json()
            assert not [r["state"] for r in runs if r["state_type"] in ("FAILED", "CRASHED")]
            return [run for run in runs if run["state_type"] == state]

        def wait(self, deployment, state):
            return eventually(lambda: self.runs(deployment, state), 240)[0]

    yield Server()
    # Runs that are scheduled for later would pass for the latest run of the tests that follow.
    for deployment in prefect_server.post("/deployments/filter", json={}).json():
        prefect_server.delete(f"/deployments/{deployment['id']}")
    scheduled = {"flow_runs": {"state": {"type": {"any_": ["SCHEDULED", "PENDING"]}}}}
    for run in prefect_server.post("/flow_runs/filter", json=scheduled).json():
        prefect_server.delete(f"/flow_runs/{run['id']}")


def test_a_schedule_fires_and_cleans_the_days_file(server, background, invoices, tmp_path):
    table, today = invoices(), datetime.now(ZoneInfo(ZONE)).date()
    # Midnight may pass while the test runs.
    for day in pd.date_range(today, periods=2):
        table.save(tmp_path / f"raw/{day:%Y%m%d}.parquet")
    line = f"raw/{{date:%Y%m%d}}.parquet -o clean/{{date}}.parquet --name fires --timezone {ZONE}"
    every_ten_seconds = "* * * * * */10"
    serve = ["sketchfill", "serve", *line.split(), "--cron", every_ten_seconds, "--plan", "p.json"]
    with background(*serve, cwd=tmp_path):
        run = server.wait(server.deployment("clean_table/fires"), "COMPLETED")
    day = datetime.fromisoformat(run["expected_start_time"]).astimezone(ZoneInfo(ZONE)).date()
    assert run["auto_scheduled"] and run["parameters"]["plan"] == str(tmp_path / "p.json")
    assert table.restored(pd.read_parquet(tmp_path / f"clean/{day}.parquet"), "tax")


def test_a_worker_runs_prefect_yaml_and_a_late_run_cleans_its_own_day(
    server, prefect_server, invoices, tmp_path
):
    table = invoices()
    table.save(tmp_path / "raw/2024-03-01.parquet")
    recipe = files("sketchfill.deployments").joinpath("prefect.yaml").read_text()
    (tmp_path / "prefect.yaml").write_text(recipe.replace("/data", str(tmp_path)))

    def prefect(line):
        subprocess.run(["prefect", "--no-prompt", *line.split()], cwd=tmp_path, check=True)

    # The worker creates its pool.
    worker = "worker start --pool sketchfill --type process --run-once"
    prefect(worker)
    prefect("deploy --all")
    nightly = server.deployment("clean_table/nightly")
    late = datetime(2024, 2, 29, 23, 30, tzinfo=UTC).isoformat()
    state = {"type": "SCHEDULED", "state_details": {"scheduled_time": late}}
    server.start(nightly, state=state, parameters={"timezone": "Europe/Paris"})
    prefect(worker)
    assert server.runs(nightly, "COMPLETED")
    assert table.restored(pd.read_parquet(tmp_path / "clean/2024-03-01.parquet"), "tax")


def test_two_suspended_runs_are_resumed_and_neither_loses_a_verdict(
    server, prefect_server, background, eventually, invoices, tmp_path
):
    table = invoices()
    table.save(tmp_path / "in.parquet")
    # The local file system ignores a URI's options, so it can stand in for a store.
    source = f"file://{tmp_path}/in.parquet?token=hunter2"
    line = f"{source} -o out.parquet --plan plan.json --review --estimate never --name part"

    def stopped(run):
        now = prefect_server.get(f"/flow_runs/{run['id']}").json()
        return now["state_type"] in ("PAUSED", "COMPLETED", "FAILED", "CRASHED") and now

    def resumed(run, **choices):
        answers = {f"rule_{waiting.index(name) + 1}": choice for name, choice in choices.items()}
        prefect_server.post(f"/flow_runs/{run['id']}/resume", json={"run_input": answers})
        return eventually(lambda: stopped(run))

    with background("sketchfill", "serve", *line.split(), cwd=tmp_path):
        deployment = server.deployment("clean_table/part")
        runs = server.start(deployment), server.start(deployment)
        eventually(lambda: all(map(stopped, runs)), 240)
        assert {stopped(run)["state_name"] for run in runs} == {"Suspended"}
        assert not (tmp_path / "out.parquet").exists()
        waiting = [rule.column for rule in Plan.load(tmp_path / "plan.json").holding("waiting")]
        first = resumed(runs[0], net="accept")
        second = resumed(runs[1], net="reject", tax="reject")
    assert (first["state_type"], second["state_type"]) == ("COMPLETED", "FAILED")
    assert "the rule for 'net' was accepted in another run" in second["state"]["message"]
    assert "hunter2" not in json.dumps([deployment, first, second])
    filled, plan = pd.read_parquet(tmp_path / "out.parquet"), Plan.load(tmp_path / "plan.json")
    assert table.restored(filled, "net") and filled["tax"].isna().sum() == 40
    assert [rule.column for rule in plan.rules if plan.approves(rule)] == ["net"]
    assert [rule.column for rule in plan.holding("rejected")] == ["tax"]


def test_one_command_brings_up_a_ui_in_which_a_run_is_started_and_reviewed(
    browser, background, eventually, free_port, invoices, tmp_path, monkeypatch
):
    table, port = invoices(holes=("tax",)), free_port()
    table.save(tmp_path / "in.parquet")
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    site, log = f"http://127.0.0.1:{port}", tmp_path / "log"

    def reached(state):
        answer = httpx.post(f"{site}/api/flow_runs/filter", json={}, auth=auth, timeout=60)
        runs = answer.is_success and answer.json()
        return runs and runs[0]["state_type"] == state and runs[0]["id"]

    line = f"served.parquet --plan served.json --retry-limit 1 --ui --port {port}"
    serve = ["sketchfill", "serve", *line.split()]
    with (
        log.open("w") as out,
        background(*serve, cwd=tmp_path, stdout=out) as process,
        browser() as page,
    ):
        eventually(lambda: site in log.read_text())
        password = re.search(r"Password: (\S+)", log.read_text())[1]
        auth = tuple(password.split(":"))
        # A child that has just ended has no command line, for which `as_dict` gives None.
        assert auth[1] not in str([child.as_dict(["cmdline"]) for child in process.children()])
        named = f"{site}/api/deployments/name/clean_table/sketchfill"
        deployment = eventually(lambda: httpx.get(named, auth=auth, timeout=60).json().get("id"))
        assert httpx.get(named, timeout=60).status_code == 401
        foreign = httpx.get(named, headers={"Origin": "https://example.org"}, timeout=60)
        assert "access-control-allow-origin" not in foreign.headers

        page.goto(site)
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Deployments").first.wait_for()
        page.goto(f"{site}/deployments/deployment/{deployment}/run")
        plan = page.get_by_role("textbox", name="plan")
        assert plan.input_value() == str(tmp_path / "served.json")
        assert page.get_by_role("spinbutton", name="Retry Limit").input_value() == "1"
        assert not page.get_by_role("spinbutton", name="Seed").count()
        page.get_by_role("tab", name="Change").click()
        page.get_by_role("spinbutton", name="Seed").fill("7")
        plan.fill("")
        page.get_by_role("textbox", name="source").fill("in.parquet")
        page.get_by_role("textbox", name="output").fill("out.parquet")
        page.get_by_role("switch", name="review").click()
        # Give the form time to take in what was typed, as a person would.
        page.wait_for_timeout(2000)
        page.get_by_role("button", name="Submit").click()

        page.goto(f"{site}/runs/flow-run/{eventually(lambda: reached('PAUSED'))}")
        page.get_by_role("button", name="Open menu").first.click()
        page.get_by_role("menuitem", name="Resume").click()
        page.get_by_text("It would fill 40 cells of tax").wait_for()
        page.get_by_role("button", name="Select Rule 1: accept tax = 0.08 * net").click()
        page.get_by_role("option", name="accept").click()
        page.get_by_role("button", name="Resume").click()

        page.goto(f"{site}/runs/flow-run/{eventually(lambda: reached('COMPLETED'))}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("sketchfill-rules").click()
        page.get_by_text("Status: new, approved").first.wait_for()
        [run] = httpx.post(f"{site}/api/flow_runs/filter", json={}, auth=auth, timeout=60).json()
    assert Settings(**run["parameters"]["settings"]) == Settings(retry_limit=1, seed=7)
    assert not (tmp_path / "served.json").exists()
    assert table.restored(pd.read_parquet(tmp_path / "out.parquet"), "tax")
    with pytest.raises(httpx.ConnectError):
        httpx.get(site)
