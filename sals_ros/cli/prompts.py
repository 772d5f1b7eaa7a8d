"""Parsing of the --point and --box options."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from sals_ros.core.errors import SalsError

if TYPE_CHECKING:
    from sals_ros.core.prompt import Prompt


def parse_coordinates(option: str, text: str, names: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.strip("()[] ").replace(",", " ").split()))
    except ValueError:
        values = ()
    if len(values) != len(names.split(",")):
        raise SalsError(f"{option} takes {names} in pixels, not '{text}'")
    return values


def parse_prompts(points: Iterable[str], boxes: Iterable[str]) -> list["Prompt"]:
    """Return one prompt for each of `points` and `boxes`."""
    from sals_ros.core.prompt import Prompt

    coordinates = (parse_coordinates("--point", text, "X,Y") for text in points)
    point_prompts = [Prompt(points=((x, y),)) for x, y in coordinates]
    return point_prompts + [Prompt(box=parse_coordinates("--box", text, "X0,Y0,X1,Y1")) for text in boxes]
