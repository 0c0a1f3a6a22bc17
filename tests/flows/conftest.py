import pytest


@pytest.fixture
def records(prefect_server, eventually):
    """What the server has recorded of the latest flow run."""

    class Records:
        def _list(self, kind, **filters):
            return prefect_server.post(f"/{kind}/filter", json=filters).json()

        @property
        def run(self):
            called = {"deployment_id": {"is_null_": True}}
            return self._list("flow_runs", flow_runs=called, sort="START_TIME_DESC", limit=1)[0]

        def latest(self, state):
            runs = self._list("flow_runs", flow_runs={"state": {"type": {"any_": [state]}}})
            return runs[0] if runs else None

        def tasks(self, last="publish"):
            def finished():
                runs = self._list("task_runs", flow_runs={"id": {"any_": [self.run["id"]]}})
                ended = all(run["state_type"] in ("COMPLETED", "FAILED") for run in runs)
                return ended and any(run["name"].startswith(last) for run in runs) and runs

            return eventually(finished)

        def artifacts(self):
            found = self._list("artifacts", artifacts={"flow_run_id": {"any_": [self.run["id"]]}})
            return {artifact["key"]: artifact["data"] for artifact in found}

        def event(self, name):
            wanted = {
                "event": {"name": [name]},
                "related": {"id": [f"prefect.flow-run.{self.run['id']}"]},
            }
            return eventually(lambda: self._list("events", filter=wanted)["events"])[0]

    return Records()
