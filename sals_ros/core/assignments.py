"""Parsing of NAME=VALUE lists from options and launch arguments. Imports only the standard library."""

from collections.abc import Iterable

from sals_ros.core.errors import SalsError


def parse_assignments(parameter_name: str, arguments: Iterable[str]) -> dict[str, str]:
    """Parse `arguments`, each of which holds comma-separated assignments. Errors name `parameter_name`."""
    values: dict[str, str] = {}
    for assignment in filter(str.strip, ",".join(arguments).split(",")):
        name, _, value = (part.strip() for part in assignment.replace(":=", "=").partition("="))
        if not (name and value):
            raise SalsError(f"{parameter_name} takes NAME=VALUE, not '{assignment}'")
        if name in values:
            raise SalsError(f"{parameter_name} assigns '{name}' twice")
        values[name] = value
    return values
