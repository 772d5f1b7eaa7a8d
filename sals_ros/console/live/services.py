"""Calls to the nodes' services, with errors in the operator's terms."""

import re
from typing import Any

from sals_ros.console.live.status import NodeMonitor, get_node_title
from sals_ros.console.operator import UnavailableError
from sals_ros.core.errors import SalsError
from sals_ros.ros.client import GraphClient, WaitTimeoutError, wait_until

NODE_START_TIMEOUT_SECONDS = 10.0  # a command waits this long for a node that is restarting
RESPONSE_TIMEOUT_SECONDS = 30.0
RESPONSE_TIMEOUTS_BY_SERVICE = {
    "find": 180.0,  # the first search loads its models, at the lowest CPU priority
    "thumbnail": 3.0,  # a browser has few connections, which the images and commands need
}
NODES_BY_SERVICE = {  # the classifier has the others
    "prompt": "sam_track",
    "drop_track": "sam_track",
    "set_mode": "sam_track",
    "label_ground": "locator",
    "find": "finder",
}
# The nodes' errors that name ids or parameters.
ERROR_TEXTS = {
    r"there is no track \d+": "that object is no longer followed",
    r"no unknown \d+ is pending": "that object no longer waits for a name",
    r"there is no lesson \d+": "that lesson no longer exists",
    r"action_id=\d+ is not the next": "another change came first; check the button and try again",
    r"\d+ objects are tracked already": "too many objects are followed; stop following one first",
    r"the prompt gave an empty mask": "nothing was found there; drag a box around the object",
}


class NodeServices:
    def __init__(self, client: GraphClient, monitor: NodeMonitor) -> None:
        self._client = client
        self._monitor = monitor

    def call_service(self, service: str, **fields: Any) -> Any:
        """Return the response. Raise `UnavailableError` if there is none, and `SalsError` for a refusal."""
        node_name = NODES_BY_SERVICE.get(service, "classifier")
        title = get_node_title(node_name)
        start_timeout = 0 if service == "thumbnail" else NODE_START_TIMEOUT_SECONDS

        def is_available() -> bool:
            # DDS lists a killed node's services for many seconds, but its diagnostics stop at once.
            return bool(self._monitor.get_status(node_name)) and self._client.is_service_ready(service)

        try:
            wait_until(is_available, start_timeout, service)
        except WaitTimeoutError:
            raise UnavailableError(f"{title} is not running, so nothing has changed") from None
        timeout = RESPONSE_TIMEOUTS_BY_SERVICE.get(service, RESPONSE_TIMEOUT_SECONDS)
        try:
            return self._client.call_service(service, timeout, start_timeout, **fields)
        except WaitTimeoutError:
            raise UnavailableError(f"{title} did not respond; check whether the command took effect") from None
        except SalsError as error:
            texts = (text for pattern, text in ERROR_TEXTS.items() if re.match(pattern, str(error)))
            raise SalsError(next(texts, str(error))) from None
