"""Generation of docs/reference.md from a running graph and the interface files."""

from pathlib import Path

from rclpy.qos import DurabilityPolicy

from sals_ros.console.node import ConsoleNode
from sals_ros.ros.nodes import classifier, drmn, finder, locator, overlay, relay, sam_track, segmenter
from sals_ros.visualization.tables import format_markdown_table

REPOSITORY_ROOT = Path(__file__).parents[2]
NODE_MODULES = (sam_track, classifier, segmenter, finder, overlay, locator, drmn, relay)
NODE_CLASSES = [*(module.NODE for module in NODE_MODULES), ConsoleNode]
OMITTED_PACKAGES = ("lifecycle_msgs", "rcl_interfaces", "type_description_interfaces", "vision_msgs", "diagnostic_msgs")
INTRODUCTION = """# Reference

Generated from the running nodes by `test/support/reference.py`. [Nodes](nodes.md) describes how they are connected, and
the interfaces that depend on `vision_msgs` or on a tether. Every node also has `profile`, `/diagnostics` and the
lifecycle services. [Settings](settings.md) describes the parameters that are only listed here.
"""


def filter_interfaces(names_and_types):
    """Return the sorted (name, type) pairs whose type is not from one of `OMITTED_PACKAGES`."""
    return sorted((name, types[0]) for name, types in names_and_types if not types[0].startswith(OMITTED_PACKAGES))


def list_interface_rows(client_node, node_name):
    rows = []
    for topic, message_type in filter_interfaces(client_node.get_publisher_names_and_types_by_node(node_name, "/sals")):
        durability = client_node.get_publishers_info_by_topic(topic)[0].qos_profile.durability
        suffix = ", latched" if durability == DurabilityPolicy.TRANSIENT_LOCAL else ""
        generic_topic = topic.replace("/colour/", "/<sensor>/")
        rows.append(("topic", f"`{generic_topic}`", f"`{message_type}`{suffix}"))
    services = filter_interfaces(client_node.get_service_names_and_types_by_node(node_name, "/sals"))
    return rows + [("service", f"`{name}`", f"`{service_type}`") for name, service_type in services]


def render_reference_page(client_node):
    sections = [INTRODUCTION]
    for node_class in NODE_CLASSES:
        sections.append(f"## {node_class.NAME}\n")
        if settings := ", ".join(f"`{name}`" for name in node_class.SETTINGS.model_fields):
            sections.append(f"Settings: {settings}.\n")
        rows = [("parameter", f"`{name}`", description) for name, description in node_class.STRING_PARAMETERS.items()]
        if node_class.NAME in client_node.get_node_names():
            rows += list_interface_rows(client_node, node_class.NAME)
        if rows:
            sections.append(format_markdown_table(("Kind", "Name", "Type or description"), rows))
    sections.append("## Messages and services\n")
    for path in sorted(path for directory in ("msg", "srv") for path in (REPOSITORY_ROOT / directory).iterdir()):
        sections.append(f"### {path.name}\n\n```\n{path.read_text()}```\n")
    return "\n".join(sections)
