"""Starts the whole graph: ros2 launch sals_ros toro.launch.py"""

import shlex

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch_ros.actions import Node

from sals_ros.ros.graph import (
    CONFIGURATION_ERROR_STATUS,
    IGNORE_UNKNOWN_PARAMETER,
    NAMESPACE,
    RESPAWN_DELAY_SECONDS,
    GraphOptions,
    describe_graph,
    join_namespaces,
)

GENERAL_ARGUMENTS = {
    "image_topic": "Image or CompressedImage; by default, the only colour camera",
    "namespace": "the nodes run in <namespace>/sals",
    "python": "the interpreter of a virtual environment",
}
PARAMETER_ARGUMENTS = {
    "profile": "default, accurate, thesis, or the path of a YAML file with any settings",
    "device": "auto, cpu, cuda or cuda:N",
    "store": "the class store's file",
    "mode": "gaze, auto or prompt",
    "deaot_checkpoint": "the authors' .pth file of DeAOT, for the thesis profile",
    "terrains": "the terrain table's YAML file",
    "fused_sensors": "comma-separated DRMN sensors with aligned images, to fuse into one mask",
    "terrain_sensor": "the DRMN sensor, or fused, whose mask labels the terrain instead of the dense labels",
    "vocabulary": "a text file with one name to suggest per line",
    "camera_height": "metres above the ground; omit it to take the camera's pose from TF",
    "camera_pitch": "degrees below the horizon",
    "console_host": "the address that the console listens on; any but loopback needs SALS_CONSOLE_TOKEN",
    "console_port": "the console's port",
}
GRAPH_ARGUMENTS = {
    "depth_topic": "depth that is aligned with the images",
    "camera_info_topic": "by default, camera_info in the image topic's namespace",
    "odom_topic": "nav_msgs/Odometry of ground_frame; without it, TF where there is one",
    "drmn_model": "a file from `sals drmn learn`",
    "sensors": "NAME=TOPIC,... for each of its sensors",
    "nodes": "the nodes on this host: robot, workstation, or comma-separated names",
}
BOOLEAN_ARGUMENTS = {
    "console": "serve the web console",
    "rqt": "open the rqt plugin",
    "use_sim_time": "for a bag that is played with --clock",
}


def shut_down_on_configuration_error(event, context):
    if event.returncode == CONFIGURATION_ERROR_STATUS:
        return Shutdown(reason=f"{event.process_name} cannot start; see its error message above")
    return None


def create_nodes(context):
    arguments = context.launch_configurations
    flags = {name: IfCondition(arguments[name]).evaluate(context) for name in BOOLEAN_ARGUMENTS}
    parameters = {name: arguments[name] for name in PARAMETER_ARGUMENTS}
    parameters |= {"use_sim_time": flags["use_sim_time"], IGNORE_UNKNOWN_PARAMETER: True}
    namespace = join_namespaces(arguments.get("ros_namespace", ""), arguments["namespace"])
    graph_arguments = {name: arguments[name] for name in GRAPH_ARGUMENTS}
    options = GraphOptions(console=flags["console"], namespace=namespace, **graph_arguments)
    prefix = shlex.quote(arguments["python"]) if arguments["python"] else None
    node_options = {"package": "sals_ros", "output": "screen", "prefix": prefix, "namespace": namespace + NAMESPACE}
    nodes = [
        Node(
            executable=spec.name,
            exec_name=spec.name,
            ros_arguments=spec.arguments,
            respawn=True,
            respawn_delay=RESPAWN_DELAY_SECONDS,
            on_exit=shut_down_on_configuration_error,
            **node_options,
        )
        for spec in describe_graph(arguments["image_topic"], parameters, options)
    ]
    if flags["rqt"]:
        nodes.append(Node(executable="rqt", **node_options))
    return nodes


def declare_arguments(descriptions, default_value):
    return [
        DeclareLaunchArgument(name, default_value=default_value, description=description)
        for name, description in descriptions.items()
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            *declare_arguments(GENERAL_ARGUMENTS | PARAMETER_ARGUMENTS | GRAPH_ARGUMENTS, ""),
            *declare_arguments(BOOLEAN_ARGUMENTS, "false"),
            OpaqueFunction(function=create_nodes),
        ]
    )
