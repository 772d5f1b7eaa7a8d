"""Declaration of a node's ROS parameters from the settings."""

from collections.abc import Mapping
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import Settings, SettingsGroup, TrackingSettings, describe_allowed_values, load_settings
from sals_ros.ros.graph import IGNORE_UNKNOWN_PARAMETER
from sals_ros.tracking.gpu_defaults import apply_gpu_defaults

BUILTIN_PARAMETER_PREFIXES = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_parameters(
    node: Any, group: type[SettingsGroup], string_descriptions: Mapping[str, str]
) -> tuple[Settings, dict[str, str]]:
    """Validate the node's overrides, and declare `group` and the string parameters as read-only.

    Return the settings and the values of the string parameters.
    """
    overrides = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(BUILTIN_PARAMETER_PREFIXES)
    }
    if overrides.pop(IGNORE_UNKNOWN_PARAMETER, False):
        known_names = {*Settings.model_fields, *string_descriptions, "profile"}
        overrides = {name: value for name, value in overrides.items() if name in known_names}
    settings = load_settings(**{name: value for name, value in overrides.items() if name not in string_descriptions})
    if issubclass(group, TrackingSettings):
        settings = apply_gpu_defaults(settings)
    string_values = {name: overrides.get(name, "") for name in string_descriptions}
    for name, value in string_values.items():
        if not isinstance(value, str):
            raise SalsError(f"{name}={value!r} must be a string: {string_descriptions[name]}")
    for name in overrides:
        node.undeclare_parameter(name)
    declare_read_only(node, "profile", overrides.get("profile", "default"), "A shipped profile or a YAML file.")
    for name, description in string_descriptions.items():
        declare_read_only(node, name, string_values[name], description)
    for name, field in group.model_fields.items():
        declare_read_only(node, name, getattr(settings, name), field.description or "", describe_allowed_values(name))
    return settings, string_values


def declare_read_only(node: Any, name: str, value: Any, description: str, constraints: str = "") -> None:
    descriptor = ParameterDescriptor(description=description, additional_constraints=constraints, read_only=True)
    node.declare_parameter(name, value, descriptor, ignore_override=True)
