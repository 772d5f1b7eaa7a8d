"""The main scenario through toro.launch.py."""

import os
import signal
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="needs a ROS 2 install with launch_ros")
launch_pytest = pytest.importorskip("launch_pytest", reason="needs a ROS 2 install with launch_pytest")

from launch import LaunchDescription  # noqa: E402
from launch.actions import GroupAction, IncludeLaunchDescription, RegisterEventHandler  # noqa: E402
from launch.event_handlers import OnProcessStart  # noqa: E402
from launch_ros.actions import PushRosNamespace, SetParameter  # noqa: E402
from live_graph import IMAGE_TOPIC, TIMEOUT_SECONDS, check_teaching_survives_restart  # noqa: E402

from sals_ros.ros.client import GraphClient, isolate_dds_domain, wait_until  # noqa: E402

pytestmark = [pytest.mark.ros, pytest.mark.slow]

LAUNCH_FILE = str(Path(__file__).parents[2] / "launch/toro.launch.py")


@pytest.fixture
def classifier_pids():
    return []


@launch_pytest.fixture
def graph(settings, classifier_pids):
    def record_classifier_pid(event, _):
        if event.process_name.startswith("classifier"):
            classifier_pids.append(event.pid)

    isolate_dds_domain()
    return LaunchDescription(
        [
            RegisterEventHandler(OnProcessStart(on_start=record_classifier_pid)),
            IncludeLaunchDescription(
                LAUNCH_FILE, launch_arguments={"image_topic": IMAGE_TOPIC, "store": settings.store}.items()
            ),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=graph)
def test_taught_class_survives_kill(classifier_pids):
    def restart_classifier():
        os.kill(classifier_pids[0], signal.SIGKILL)
        wait_until(lambda: len(classifier_pids) == 2, TIMEOUT_SECONDS, "launch to respawn the classifier")

    with GraphClient() as client:
        check_teaching_survives_restart(client, restart_classifier)


@launch_pytest.fixture
def two_robots():
    def include_locator(**arguments):
        return IncludeLaunchDescription(LAUNCH_FILE, launch_arguments={"nodes": "locator", **arguments}.items())

    isolate_dds_domain()
    return LaunchDescription(
        [
            SetParameter("wheel_radius", 0.1),
            GroupAction([PushRosNamespace("robot_1"), include_locator()]),
            GroupAction([include_locator(namespace="robot_2")]),
            launch_pytest.actions.ReadyToTest(),
        ]
    )


@pytest.mark.launch(fixture=two_robots)
def test_two_robots_publish_in_own_namespaces_despite_global_parameter():
    topics = ["/robot_1/sals/terrain", "/robot_2/sals/terrain"]
    with GraphClient() as client:
        wait_until(lambda: all(map(client.node.count_publishers, topics)), TIMEOUT_SECONDS, "both locators")
        assert client.node.count_publishers("/sals/terrain") == 0
