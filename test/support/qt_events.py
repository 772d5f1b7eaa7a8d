"""Waiting for a Qt widget's state."""

import time

TIMEOUT_SECONDS = 90  # an upper bound, not a performance requirement


def process_events_until(condition):
    from qtpy.QtWidgets import QApplication

    deadline = time.monotonic() + TIMEOUT_SECONDS
    QApplication.processEvents()
    while not condition():
        assert time.monotonic() < deadline, "timeout while waiting for the widget"
        time.sleep(0.01)
        QApplication.processEvents()
