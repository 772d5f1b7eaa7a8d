"""The traversability policy, which decides the gait of each class, and the terrain table that configures it."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field, ValidationError

from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.files import read_yaml
from sals_ros.core.scalars import StrictScalarModel
from sals_ros.core.settings import CONFIG_DIRECTORY

EXAMPLE_ENTRY = "`grass: {walkable: true, step_length: 0.2, speed: 0.3}`"


class Gait(StrictScalarModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str
    walkable: bool
    step_length: float = Field(0.0, ge=0, le=5)  # metres; the upper bound rejects a value in centimetres
    speed: float = Field(0.0, ge=0, le=20)  # metres per second


@dataclass(frozen=True)
class TerrainTable:
    """The content of a terrain file. Both dictionaries are keyed by `get_name_key`."""

    class_gaits: dict[str, Gait]
    selectable_gaits: dict[str, Gait]

    @classmethod
    def read(cls, file: str = "") -> "TerrainTable":
        """Read `file`, or the default table if it is empty."""
        path = Path(file).expanduser() if file else CONFIG_DIRECTORY / "terrains.yaml"
        entries = read_yaml(path)
        with add_error_context(path):
            selectable_entries = entries.pop("gaits", {}) if isinstance(entries, dict) else {}
            return cls(parse_gaits(entries), parse_gaits(selectable_entries))

    def get_gait(self, class_name: str) -> Gait | None:
        """Return the table's entry for `class_name`."""
        return self.class_gaits.get(get_name_key(class_name))


class GaitDecision(NamedTuple):
    label: str  # the class's name; empty if the class is unknown
    gait: Gait | None
    reason: str  # why the class is not walkable; empty if it is


class TraversabilityPolicy:
    """Decides the gait of a class. The first rule that applies wins:

    1. a prohibition (`walkable: false`) in the table for a class that was merged into it;
    2. a prohibition in the table for the class itself;
    3. the gait that the operator chose for the class;
    4. the table's entry for the class.

    Nothing is walkable until both the class list and the merged-class list are set, since either may prohibit a
    class. The setters replace their state atomically, so another thread may call `decide_gait` meanwhile.
    """

    def __init__(self, table: TerrainTable) -> None:
        self._table = table
        self._classes: dict[int, tuple[str, str]] | None = None  # the name and the chosen gait, by class id
        self._inherited_prohibitions: dict[int, Gait] | None = None  # by class id
        gaits = (*table.class_gaits.values(), *table.selectable_gaits.values())
        self.max_speed = max((gait.speed for gait in gaits if gait.walkable), default=0.0)

    def get_selectable_gait_names(self) -> list[str]:
        return [gait.name for gait in self._table.selectable_gaits.values()]

    def set_classes(self, classes: Iterable[tuple[int, str, str]]) -> None:
        """Set the class list: each class's id, its name, and the name of its chosen gait or an empty string."""
        self._classes = {class_id: (name, chosen_gait) for class_id, name, chosen_gait in classes}

    def set_merged_classes(self, merged_classes: Iterable[tuple[int, str]]) -> None:
        """Set the merged-class list: pairs of a class id and the name of a class that was merged into it."""
        gaits = [(class_id, self._table.get_gait(name)) for class_id, name in merged_classes]
        self._inherited_prohibitions = {class_id: gait for class_id, gait in gaits if gait and not gait.walkable}

    def decide_gait(self, class_id: int) -> GaitDecision:
        """Decide for `class_id`, which is 0 for unknown."""
        classes = self._classes
        prohibitions = self._inherited_prohibitions
        if classes is None or prohibitions is None:
            return GaitDecision("", None, "the class lists have not arrived from the classifier")
        if not class_id:
            return GaitDecision("", None, "the ground is unknown")
        if class_id not in classes:
            return GaitDecision("", None, f"the class list has no entry for class_id={class_id}")
        label, chosen_gait = classes[class_id]
        gait = prohibitions.get(class_id) or self._select_gait(label, chosen_gait)
        if gait is None:
            return GaitDecision(label, None, f"the terrain table has no gait for '{label}'")
        return GaitDecision(label, gait, "" if gait.walkable else f"'{label}' is not walkable")

    def _select_gait(self, class_name: str, chosen_name: str) -> Gait | None:
        class_gait = self._table.get_gait(class_name)
        is_prohibited = class_gait is not None and not class_gait.walkable
        if chosen_name and not is_prohibited:
            return self._table.selectable_gaits.get(get_name_key(chosen_name))
        return class_gait


def parse_gaits(entries: Any) -> dict[str, Gait]:
    """Validate a YAML mapping of names to gait fields. Return the gaits keyed by `get_name_key`."""
    if not isinstance(entries, dict):
        raise SalsError(f"expected a mapping with entries such as {EXAMPLE_ENTRY}")
    gaits: dict[str, Gait] = {}
    for raw_name, fields in entries.items():
        name = normalize_name(raw_name)
        if not isinstance(fields, dict):
            raise SalsError(f"'{name}' must be a mapping, as in {EXAMPLE_ENTRY}")
        if get_name_key(name) in gaits:
            raise SalsError(f"'{name}' is listed twice")
        gaits[get_name_key(name)] = parse_gait(name, fields)
    return gaits


def parse_gait(name: str, fields: dict[str, Any]) -> Gait:
    try:
        gait = Gait.model_validate(fields | {"name": name})
    except ValidationError as error:
        detail = error.errors()[-1]
        raise SalsError(
            f"'{name}', {detail['loc'][0]}: {detail['msg'].lower()}; a valid entry is {EXAMPLE_ENTRY}"
        ) from None
    if gait.walkable and not (gait.step_length and gait.speed):
        raise SalsError(f"'{name}' is walkable, so it needs a step_length and a speed above zero")
    return gait
