"""The rqt plugin."""

import os
from contextlib import ExitStack
from typing import Any

from rqt_gui_py.plugin import Plugin

from sals_ros.console.live_operator import LiveOperator
from sals_ros.ros.client import GraphClient
from sals_ros.ros.graph import NAMESPACE


class SalsPlugin(Plugin):
    def __init__(self, context: Any) -> None:
        # rqt sets QT_API to a value that QtPy rejects. Without it, QtPy uses the binding that is already imported.
        os.environ.pop("QT_API", None)
        from sals_ros.console.rqt.widget import OperatorWidget

        super().__init__(context)
        self.setObjectName("SalsPlugin")
        self._resources = ExitStack()
        namespace = context.node.get_namespace().rstrip("/").removesuffix(NAMESPACE) + NAMESPACE
        client = self._resources.enter_context(GraphClient(namespace))
        widget = OperatorWidget(LiveOperator(client))
        self._resources.callback(widget.stop)
        context.add_widget(widget)

    def shutdown_plugin(self) -> None:
        self._resources.close()
