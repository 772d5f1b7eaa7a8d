"""The Qt widget offscreen, and clicks from rqt_image_view, on a graph of real nodes."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from full_graph import CAT_MASK, FACE_MASK, read_newest_lesson, reset_graph, run_full_graph
from geometry_msgs.msg import Point
from live_graph import (
    TIMEOUT_SECONDS,
    MessageRecorder,
    wait_for_object,
)
from qt_events import process_events_until
from sensor_msgs.msg import Image

from sals_ros.console.live_operator import LiveOperator
from sals_ros.msg import Object
from sals_ros.ros.client import GraphClient, wait_until
from sals_ros.ros.conversions.messages import parse_mask

pytestmark = [pytest.mark.ros, pytest.mark.slow]


@pytest.fixture(scope="module")
def graph(tmp_path_factory, rooms):
    with run_full_graph(tmp_path_factory.mktemp("graph"), rooms) as graph:
        yield graph


@pytest.fixture
def robot(graph):
    return reset_graph(graph)


def test_rqt_image_view_click_becomes_a_prompt(robot):
    def overlaps_face(item):
        return item.mask.counts and parse_mask(item.mask).count_overlap(FACE_MASK) > 1000

    publisher = robot.client.node.create_publisher(Point, "overlay_mouse_left", 1)
    wait_until(publisher.get_subscription_count, TIMEOUT_SECONDS, "the overlay node")
    overlays = MessageRecorder(robot.client, Image, "overlay")  # a click applies to the last published overlay
    overlays.wait_for_message()
    overlays.wait_for_message()
    publisher.publish(Point(x=FACE_MASK.box.center[0], y=FACE_MASK.box.y1 - 30.0))
    assert wait_for_object(robot.client, Object.UNKNOWN, "", overlaps_face)
    robot.client.node.destroy_subscription(overlays.subscription)


@pytest.fixture
def widget(robot, qt_application):
    from sals_ros.console.rqt.widget import OperatorWidget

    with GraphClient() as client:
        widget = OperatorWidget(LiveOperator(client))
        widget.show()
        process_events_until(lambda: get_displayed_labels(widget) and widget.unknown_list.count())
        yield widget
        widget.stop()


def get_displayed_labels(widget):
    image = widget.image_view.current_image
    return [seen_object.label for seen_object in image.objects] if image else []


def click_and_label(widget, target, position, name):
    from qtpy.QtCore import Qt
    from qtpy.QtTest import QTest

    QTest.mouseClick(target, Qt.LeftButton, pos=position)
    QTest.keyClicks(widget.name_input, name)
    QTest.keyClick(widget.name_input, Qt.Key_Return)


def test_qt_widget_labels_a_clicked_object_and_undoes_it(robot, widget):
    from qtpy.QtCore import QPoint, Qt

    position = widget.image_view.get_image_transform().map(QPoint(320, 240))
    click_and_label(widget, widget.image_view, position, "<b>cat")
    process_events_until(lambda: get_displayed_labels(widget) == ["<b>cat"])
    process_events_until(lambda: widget.name_input.completer().model().stringList() == ["<b>cat"])
    assert widget.message_label.text() == "Learned '<b>cat'"
    assert widget.message_label.textFormat() == Qt.PlainText
    assert read_newest_lesson(robot.store)[1].iou(CAT_MASK) > 0.8
    process_events_until(lambda: widget.undo_button.text() == "Undo: learned '<b>cat'")
    for _ in range(2):
        widget.undo_button.click()
    process_events_until(lambda: widget.redo_button.text() == "Redo: learned '<b>cat'")
    assert widget.message_label.text() == "Took back: learned '<b>cat'"


def test_qt_widget_labels_a_queued_unknown(robot, widget):
    from qtpy.QtCore import QPoint

    click_and_label(widget, widget.unknown_list.viewport(), QPoint(20, 20), "toy")
    process_events_until(lambda: [known_class.name for known_class in robot.client.classes] == ["toy"])
