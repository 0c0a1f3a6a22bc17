"""Turn what a user typed into settings, or into one plain message."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from sketchfill.engine.errors import InputError, first_fault, unknown

Model = TypeVar("Model", bound=BaseModel)


def validated(
    model: type[Model], given: Mapping[str, object], spell: Callable[[str], str] = str
) -> Model:
    """The model with these fields. `spell` gives a field's name as the user writes it."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        fault, message = error.errors()[0], first_fault(error)[1].rstrip(".")
        if not fault["loc"]:
            raise InputError(f"{message}.") from None
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            raise InputError(unknown("option", name, model.model_fields)) from None
        raise InputError(f"{spell(name)} cannot be {fault['input']!r}. {message}.") from None
