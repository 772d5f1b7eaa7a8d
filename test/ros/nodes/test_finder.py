"""The finder node with the real model, through the console's operator."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from live_graph import TIMEOUT_SECONDS, FakeCamera, describe_core_graph, get_diagnostics, run_graph, wait_for_object
from scenes import render_scene

from sals_ros.console.live_operator import LiveOperator
from sals_ros.console.operator import Command
from sals_ros.core.errors import SalsError
from sals_ros.msg import Object
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import parse_mask

pytestmark = [pytest.mark.ros, pytest.mark.slow]

SCENE, (CAT_MASK, _) = render_scene(("chelsea", 150, 240), ("coffee", 480, 240), radius=110)


def test_found_object_is_tracked_and_labeled_by_an_accepted_suggestion(client, settings):
    graph = describe_core_graph(settings, "sam_track,classifier,finder", mode="prompt")
    with run_graph(client, graph), FakeCamera(client, SCENE):
        assert "no model loaded" in get_diagnostics(client, "finder")["device"]
        with pytest.raises(SalsError, match="nothing in view matches 'giraffe'"):
            client.call_service("find", TIMEOUT_SECONDS, text="giraffe")
        response = client.call_service("find", TIMEOUT_SECONDS, text="cat")
        _, cat = wait_for_object(client, Object.UNKNOWN)
        assert list(response.track_ids) == [cat.track_id]
        assert parse_mask(cat.mask).iou(CAT_MASK) > 0.8
        wait_until(lambda: not client.node.count_subscribers("frames"), TIMEOUT_SECONDS, "the finder to unsubscribe")

        operator = LiveOperator(client)
        (unknown,) = wait_until(
            lambda: [entry for entry in operator.get_overview().unknowns if entry["suggestions"]],
            TIMEOUT_SECONDS,
            "suggestions",
        )
        assert len(unknown["suggestions"]) == 3
        assert "cat" in unknown["suggestions"]
        assert not client.classes
        operator.run_command(Command(action="label", name="cat", unknown_id=unknown["id"]))
        wait_for_object(client, Object.KNOWN, "cat")
