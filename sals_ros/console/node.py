"""The web console as a node."""

from sals_ros.console.live_operator import LiveOperator
from sals_ros.console.web.server import serve_console
from sals_ros.core.settings import ConsoleSettings
from sals_ros.ros.client import GraphClient
from sals_ros.ros.nodes.base import SalsNode


class ConsoleNode(SalsNode):
    NAME = "console"
    SETTINGS = ConsoleSettings

    def activate(self) -> None:
        operator = LiveOperator(self.active_resources.enter_context(GraphClient(self.get_namespace())))
        url = self.active_resources.enter_context(serve_console(operator, self.settings))
        self.get_logger().info(f"open {url}")


NODE = ConsoleNode
