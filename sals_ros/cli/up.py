"""`sals up`: starting and supervision of the nodes without ros2 launch."""

import signal
import sys
import time
from typing import Annotated

import typer

from sals_ros.cli.options import Device, Profile, SettingOverrides, Store, build_settings, parse_overrides
from sals_ros.ros.graph import GraphOptions, describe_graph, parse_sensor_topics
from sals_ros.ros.supervisor import Supervisor, require_ros

POLL_INTERVAL_SECONDS = 0.2


def up(
    image_topic: Annotated[
        str, typer.Option(help="An Image or CompressedImage topic; by default, the only colour camera.")
    ] = "",
    depth_topic: Annotated[str, typer.Option(help="A depth topic that is aligned with the image topic.")] = "",
    camera_info_topic: Annotated[str, typer.Option(help="By default, camera_info beside the image topic.")] = "",
    odom_topic: Annotated[str, typer.Option(help="nav_msgs/Odometry of ground_frame; by default, TF.")] = "",
    drmn_model: Annotated[str, typer.Option(metavar="FILE", help="A model from `sals drmn learn`.")] = "",
    sensor: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=TOPIC", help="A sensor of the DRMN model and its topic; repeatable."),
    ] = None,
    console: Annotated[bool, typer.Option("--console", help="Serve the web console.")] = False,
    nodes: Annotated[str, typer.Option(help="Nodes to start: robot, workstation, or comma-separated names.")] = "",
    namespace: Annotated[str, typer.Option(help="The robot's namespace; the nodes run in NAMESPACE/sals.")] = "",
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Start the nodes, as toro.launch.py does, until Ctrl-C."""
    require_ros()
    from sals_ros.runtime.backend import Backend

    sensors = ",".join(sensor or [])
    options = GraphOptions(depth_topic, camera_info_topic, drmn_model, sensors, console, nodes, namespace, odom_topic)
    parameters = parse_overrides(overrides, device=device, store=store) | {"profile": profile}
    graph = describe_graph(image_topic, parameters, options)
    settings = build_settings(profile, overrides, device=device, store=store)
    if settings.device != "auto":
        Backend.select(settings)  # report an unavailable device once, instead of from each node
    if any(spec.name == "drmn" for spec in graph):
        from sals_ros.segmentation.drmn.model_file import DrmnModel

        DrmnModel.open(drmn_model).check_sensor_names(parse_sensor_topics(sensors))
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: sys.exit(0))
    with Supervisor(graph) as supervisor:
        while True:
            supervisor.respawn_exited_nodes()
            time.sleep(POLL_INTERVAL_SECONDS)
