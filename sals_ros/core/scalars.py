"""Strict parsing of numbers and booleans, shared by the settings and the terrain table."""

import re
from typing import Any

from pydantic import BaseModel, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

DECIMAL_PATTERN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse_boolean(value: Any) -> bool | None:
    """Return None unless `value` is a boolean or one of `BOOLEAN_WORDS`."""
    return BOOLEAN_WORDS.get(str(value).strip().lower())


def is_decimal(value: Any) -> bool:
    return DECIMAL_PATTERN.fullmatch(str(value).strip()) is not None


class StrictScalarModel(BaseModel):
    """Accepts values as text, but never converts between booleans and numbers, and reads only decimal notation."""

    @field_validator("*", mode="before")
    @classmethod
    def parse_scalar(cls, value: Any, info: ValidationInfo) -> Any:
        field_type = cls.model_fields[info.field_name or ""].annotation
        if field_type is bool:
            if (boolean := parse_boolean(value)) is None:
                raise PydanticCustomError("boolean", "expected true or false")
            return boolean
        if field_type in (int, float) and not is_decimal(value):
            raise PydanticCustomError("number", "expected a decimal number such as 0.5, without a unit")
        return value
