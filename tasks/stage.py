"""Make a plain function into a named task."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def stage(
    name: str, function: Callable[Arguments, Result], **policy: Any
) -> Callable[Arguments, Result]:
    """A task whose arguments and result Prefect neither hashes, searches nor stores.

    They hold a table's rows, which would be slow to walk and must not end up in result storage.
    """
    task: Any = Task(function, name=name, cache_policy=NO_CACHE, persist_result=False, **policy)

    @wraps(function)
    def run(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        quoted = {key: quote(value) for key, value in named.items()}
        return cast(Result, task(*map(quote, arguments), **quoted))

    return run
