"""The walk or stop indicator and the costmap in both views, against a real locator."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from depth_robot import FakeRobot
from live_graph import IMAGE_TOPIC, run_graph
from playwright.sync_api import expect
from qt_events import process_events_until

from sals_ros.console.live.status import translate_warning
from sals_ros.console.live_operator import LiveOperator
from sals_ros.console.web.server import serve_console
from sals_ros.core.settings import ConsoleSettings
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.transport.middleware import get_transport_hint


@pytest.mark.ros
@pytest.mark.slow
def test_indicator_follows_the_terrain_and_never_outlives_its_source(client, open_page, qt_application):
    from sals_ros.console.rqt.widget import OperatorWidget

    options = GraphOptions("/depth", "/camera/camera_info", nodes="locator", odom_topic="/odom")
    graph = describe_graph(IMAGE_TOPIC, {"camera_height": 1.0, "camera_pitch": 40.0}, options)
    operator = LiveOperator(client)
    with run_graph(client, graph) as nodes, FakeRobot(client).stream_frames() as robot:
        with serve_console(operator, ConsoleSettings(console_port=0)) as url:
            page = open_page(url)
            expect(page.locator("#terrain.walk")).to_contain_text("WALK 'stones' at")
            expect(page.locator("#map")).to_be_visible()
            robot.publish_classes(gait="avoid")
            expect(page.locator("#terrain.stop")).to_contain_text("stones")
            robot.publish_classes()
            expect(page.locator("#terrain.walk")).to_be_visible()
        expect(page.locator("#terrain-state")).to_have_text("No data")

        widget = OperatorWidget(operator)
        widget.show()
        panel = widget.terrain_panel
        process_events_until(lambda: "WALK" in panel.state_label.text() and not panel.map_label.pixmap().isNull())
        nodes.processes["locator"].kill()
        process_events_until(lambda: panel.reason_label.text() == "the terrain is not being updated")
        widget.stop()
    assert "STOP" in panel.state_label.text()


@pytest.mark.parametrize("cause", ["frames on /image are lost in transport", "no frames arrive on /image"])
def test_camera_warning_names_no_topic_or_middleware_variable(cause):
    (text,) = translate_warning("sam_track", f"{cause}; {get_transport_hint()}")
    assert "sals doctor" in text
    assert not set(text) & set("/_=")
