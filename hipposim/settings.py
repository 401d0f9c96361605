"""Checked tables of keys: the settings of experiments, and the tables of model files."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from hipposim.errors import invalid


class Settings(BaseModel):
    """A pydantic model. A field's alias, such as ``context.strength``, is its key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def names(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise invalid(error, cls.names()) from None

    def by_key(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    @classmethod
    def describe(cls) -> str:
        """A line for each key, with its default and meaning."""
        lines = []
        for name, field in zip(cls.names(), cls.model_fields.values(), strict=True):
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            options = f" ({'|'.join(choices)})" if choices else ""
            lines.append(f"  {f'{name} = {field.default}':<34}{field.description or ''}{options}")
        return "\n".join(lines)
