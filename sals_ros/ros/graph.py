"""The graph that `toro.launch.py` and `sals up` both start.

Only the standard library is imported here: `ros2 launch` may run on an interpreter without our dependencies.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sals_ros.core.assignments import parse_assignments
from sals_ros.core.errors import SalsError

NAMESPACE = "/sals"
NODES = ("sam_track", "classifier", "segmenter", "finder", "overlay", "locator", "drmn", "console", "relay")
ROBOT_NODES = ("relay", "locator")  # of a tethered pair; the workstation runs the others
FUSED_NAME = "fused"  # takes the place of a sensor's name in the topics of the fused sensors
IGNORE_UNKNOWN_PARAMETER = "ignore_unknown_parameters"  # global launch parameters reach every node
NAME_PATTERN = r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*/?"
CONFIGURATION_ERROR_STATUS = 2  # a node's exit status when a restart would not help
RESPAWN_DELAY_SECONDS = 1.0


class NodeSpec(NamedTuple):
    name: str
    arguments: list[str]  # ROS arguments


@dataclass(frozen=True)
class GraphOptions:
    """The optional parts of a graph. Each is a launch argument and an option of `sals up`."""

    depth_topic: str = ""
    camera_info_topic: str = ""
    drmn_model: str = ""
    sensors: str = ""  # NAME=TOPIC,...
    console: bool = False
    nodes: str = ""  # robot, workstation, or comma-separated names; empty selects all
    namespace: str = ""  # of the robot; the nodes run in <namespace>/sals
    odom_topic: str = ""


def describe_graph(
    image_topic: str, parameters: Mapping[str, object], options: GraphOptions | None = None
) -> list[NodeSpec]:
    """Return the nodes to start. Empty `parameters` default to the profile; an empty `image_topic` is discovered."""
    options = options or GraphOptions()
    robot_namespace = normalize_namespace(options.namespace)
    namespace = robot_namespace + NAMESPACE
    sensors = parse_sensor_topics(options.sensors, robot_namespace)
    node_names = select_nodes(options, bool(sensors))
    topics = {
        "image": image_topic,
        "depth": options.depth_topic,
        "camera_info": options.camera_info_topic,
        "odom": options.odom_topic,
    }
    topics = {name: resolve_topic(topic, robot_namespace) for name, topic in topics.items() if topic.strip()}
    if options.nodes.strip() == "workstation":
        topics["image"] = f"{namespace}/{get_relay_topic('camera')}"
        sensors = {name: f"{namespace}/{get_relay_topic(f'sensors/{name}')}" for name in sensors}
    sensor_parameters = {"sensors": ",".join(f"{name}={topic}" for name, topic in sensors.items())}
    parameters_by_node = {
        "drmn": {"model": options.drmn_model, **sensor_parameters},
        "locator": sensor_parameters,
        "relay": sensor_parameters,
    }
    image_remapping = {name: topic for name, topic in topics.items() if name == "image"}
    remappings_by_node = {
        "sam_track": image_remapping,
        "segmenter": image_remapping,
        "relay": image_remapping,
        "locator": topics,
    }
    specs = []
    for name in node_names:
        node_parameters = {**parameters, **parameters_by_node.get(name, {})}
        node_remappings = {"__ns": namespace, **remappings_by_node.get(name, {})}
        specs.append(NodeSpec(name, build_ros_arguments(node_parameters, node_remappings)))
    return specs


def select_nodes(options: GraphOptions, has_sensors: bool) -> list[str]:
    selection = options.nodes.strip()
    if has_sensors and not options.drmn_model and selection in ("", "workstation"):
        raise SalsError("sensors are given, but no DRMN model to label their images")
    if selection == "robot":
        return list(ROBOT_NODES)
    if selection in ("", "workstation"):
        is_enabled = {"drmn": bool(options.drmn_model), "console": options.console, "relay": False}
        remote_nodes = ROBOT_NODES if selection == "workstation" else ()
        return [name for name in NODES if is_enabled.get(name, True) and name not in remote_nodes]
    names = selection.replace(",", " ").split()
    if not names or set(names) - set(NODES):
        raise SalsError(f"nodes='{selection}' is invalid: expected robot, workstation, or any of {', '.join(NODES)}")
    return [name for name in NODES if name in names or (name == "console" and options.console)]


def build_ros_arguments(parameters: Mapping[str, object], remappings: Mapping[str, str]) -> list[str]:
    arguments = []
    for source, target in remappings.items():
        arguments += ["-r", f"{source}:={target}"]
    for key, value in parameters.items():
        if value not in (None, ""):
            # Quoted, so that a path or a name stays a string when ROS parses it as YAML.
            arguments += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    return arguments


def resolve_topic(text: str, robot_namespace: str = "") -> str:
    """Return the absolute topic name. A topic with no leading slash is relative to `robot_namespace`."""
    if not re.fullmatch(NAME_PATTERN, name := text.strip(), re.ASCII):
        raise SalsError(f"'{text}' is not a topic name; expected a name such as /camera/color/image_raw")
    return f"{'' if name.startswith('/') else robot_namespace}/{name.strip('/')}"


def normalize_namespace(text: str) -> str:
    """Return `/a/b` for `a/b/`, and an empty string for the root."""
    if not (name := text.strip().strip("/")):
        return ""
    if not re.fullmatch(NAME_PATTERN, name, re.ASCII):
        raise SalsError(f"'{text}' is not a namespace; use letters, digits and underscores, as in robot_1")
    return f"/{name}"


def join_namespaces(pushed: str, argument: str) -> str:
    """Return the robot's namespace under launch.

    An including file often pushes its own `namespace` argument, which this file then inherits; it counts once.
    """
    parent = normalize_namespace(pushed)
    child = normalize_namespace(argument)
    if argument.strip().startswith("/") and child:
        return child
    return parent if parent.endswith(child) else parent + child


def parse_sensor_topics(text: str, robot_namespace: str = "") -> dict[str, str]:
    """Parse `NAME=TOPIC,...` into absolute topics by sensor name."""
    sensors = {
        name: resolve_topic(topic, robot_namespace) for name, topic in parse_assignments("each sensor", [text]).items()
    }
    for name in sensors:
        resolve_topic(get_relay_topic(name))  # the name must be valid inside a topic
    return sensors


def parse_fused_sensors(text: str, sensor_names: Collection[str]) -> list[str]:
    """Parse the setting `fused_sensors`, which is empty or lists at least two of `sensor_names`."""
    names = list(dict.fromkeys(text.replace(",", " ").split()))
    if names and (len(names) < 2 or not set(names) <= set(sensor_names)):
        raise SalsError(f"fused_sensors='{text}' must list at least two of the sensors {', '.join(sensor_names)}")
    if names and FUSED_NAME in sensor_names:
        raise SalsError(f"the sensor '{FUSED_NAME}' would share its topics with fused_sensors; run only one of them")
    return names


def list_mask_sources(sensors: str, fused_sensors: str, terrain_sensor: str) -> list[str]:
    """Return each name of a topic `drmn/<name>/mask`, and check that `terrain_sensor` is one or is empty."""
    names = list(parse_sensor_topics(sensors))
    if parse_fused_sensors(fused_sensors, names):
        names.append(FUSED_NAME)
    if terrain_sensor and terrain_sensor not in names:
        raise SalsError(
            f"terrain_sensor='{terrain_sensor}' has no mask; expected a name from sensors='{sensors}', "
            f"or {FUSED_NAME} with fused_sensors"
        )
    return names


def get_relay_topic(name: str) -> str:
    """Return the relay's topic for a stream, relative to the nodes' namespace."""
    return f"link/{name}/compressed"
