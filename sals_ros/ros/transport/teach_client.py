"""A client of the classifier's `teach` service."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from std_msgs.msg import Header

from sals_ros import srv
from sals_ros.core.mask import Mask
from sals_ros.ros.client import send_request
from sals_ros.ros.conversions.messages import to_jpeg_message, to_mask_message
from sals_ros.ros.nodes.base import SalsNode

DISCOVERY_TIMEOUT_SECONDS = 3.0
RESPONSE_TIMEOUT_SECONDS = 20.0


class TeachClient:
    def __init__(self, node: SalsNode) -> None:
        self._client = node.create_client(srv.Teach, "teach")
        node.active_resources.callback(node.destroy_client, self._client)

    def teach_regions(self, name: str, regions: Sequence[tuple[np.ndarray, Mask]], gait: str) -> Any:
        """Return the response, or raise `SalsError` with its message. It blocks, so call it off the executor."""
        request = srv.Teach.Request(
            name=name,
            images=[to_jpeg_message(image, Header()) for image, _ in regions],
            masks=[to_mask_message(mask) for _, mask in regions],
            gait=gait,
        )
        return send_request(self._client, request, RESPONSE_TIMEOUT_SECONDS, DISCOVERY_TIMEOUT_SECONDS)
