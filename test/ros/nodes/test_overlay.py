"""The overlay node and the lifecycle transitions, on one graph."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from live_graph import CAT_IMAGE, TIMEOUT_SECONDS, FakeCamera, MessageRecorder, wait_for_object
from sensor_msgs.msg import Image

from sals_ros.io.message_decoding import decode_frame
from sals_ros.msg import Object
from sals_ros.ros.client import wait_until
from sals_ros.visualization.overlay import FORBIDDEN_COLOR, NOTE_COLOR

pytestmark = [pytest.mark.ros, pytest.mark.slow]

RED_CHANNEL = 0
BLUE_CHANNEL = 2


def check_overlay_is_drawn_on_demand(client):
    assert client.node.count_subscribers("/sals/frames") == 0
    message = MessageRecorder(client, Image, "overlay", 1).wait_for_message()
    overlay = decode_frame(message).image.astype(int)
    assert overlay.shape == CAT_IMAGE.shape
    assert message.header.frame_id == "optical"
    assert (overlay - CAT_IMAGE)[200:220, 300:340].mean((0, 1)).argmax() == RED_CHANNEL
    assert overlay[10, 10].argmax() == BLUE_CHANNEL
    assert (overlay[-1, 100:540] == NOTE_COLOR).all()  # the hint that is shown while there are no classes


def check_forbidden_class_is_marked(client):
    _, cat = wait_for_object(client, Object.UNKNOWN)
    client.call_service("label", name="cat", track_id=cat.track_id, gait="avoid")
    recorder = MessageRecorder(client, Image, "overlay", 1)
    recorder.wait_for_message(lambda message: (decode_frame(message).image == FORBIDDEN_COLOR).all(2).sum() > 500)


def check_classifier_lifecycle(client):
    state_client = client.node.create_client(ChangeState, "classifier/change_state")
    wait_until(state_client.service_is_ready, TIMEOUT_SECONDS, "the lifecycle service")

    def trigger_transition(transition_id):
        future = state_client.call_async(ChangeState.Request(transition=Transition(id=transition_id)))
        assert wait_until(future.result, TIMEOUT_SECONDS, f"transition {transition_id}").success

    trigger_transition(Transition.TRANSITION_DEACTIVATE)
    trigger_transition(Transition.TRANSITION_CLEANUP)
    wait_until(lambda: not client.node.count_publishers("/sals/objects"), TIMEOUT_SECONDS, "the publisher to close")
    trigger_transition(Transition.TRANSITION_CONFIGURE)
    trigger_transition(Transition.TRANSITION_ACTIVATE)
    wait_for_object(client, Object.UNKNOWN)


def test_overlay_is_lazy_and_results_resume_after_lifecycle_cycle(client, nodes):
    with FakeCamera(client):
        wait_for_object(client, Object.UNKNOWN)
        check_overlay_is_drawn_on_demand(client)
        check_classifier_lifecycle(client)
        check_forbidden_class_is_marked(client)
