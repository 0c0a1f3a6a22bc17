"""The flows as deployments that this machine runs."""

from collections.abc import Mapping
from typing import Any, cast

from prefect import Flow
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.types.entrypoint import EntrypointType
from pydantic import ValidationError

from sketchfill.engine.errors import InputError
from sketchfill.flows import apply_plan, clean_table, discover_rules, evaluate_table


def nightly(cron: str, timezone: str) -> CronSchedule:
    try:
        return CronSchedule(cron=cron, timezone=timezone)
    except ValidationError:
        raise InputError(
            f"{cron!r} is no cron schedule. It has five fields, as in '30 2 * * *' for 02:30 daily."
        ) from None


def deployments(
    name: str, defaults: Mapping[str, Any], schedule: CronSchedule | None
) -> list[RunnerDeployment]:
    """One for each flow, its form filled in with the defaults. `clean_table` gets the schedule."""

    def deployed(flow: Flow[..., Any], *schedules: CronSchedule) -> RunnerDeployment:
        taken = flow.parameters.properties.keys() & defaults.keys()
        deployment = flow.to_deployment(
            name,
            schedules=list(schedules),
            parameters={key: defaults[key] for key in sorted(taken)},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        return cast(RunnerDeployment, deployment)

    cleaning = deployed(clean_table, schedule) if schedule else deployed(clean_table)
    others: list[Flow[..., Any]] = [discover_rules, apply_plan, evaluate_table]
    return [cleaning, *map(deployed, others)]
