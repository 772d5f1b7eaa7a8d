"""The control that names the ground just driven over, in both views, against a fake operator."""

import pytest
from console_page import EmptyOperator
from playwright.sync_api import expect
from qt_events import process_events_until

from sals_ros.console.operator import COMMON_ACTIONS, Command, Overview, Reply
from sals_ros.console.web.server import serve_console
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import ConsoleSettings

pytestmark = pytest.mark.slow

EXPECTED_COMMAND = Command(action="label_ground", name="path", gait="careful")


class FakeOperator(EmptyOperator):
    """Refuses the first command, as a locator does before the robot has moved."""

    def __init__(self):
        self.actions = (*COMMON_ACTIONS, "label_ground")
        self.commands = []

    def get_overview(self):
        return Overview("", gaits=["careful"], actions=self.actions)

    def run_command(self, command):
        self.commands.append(command)
        if len(self.commands) == 1:
            raise SalsError("drive forward")
        return Reply(f"learned '{command.name}'")


def test_web_page_labels_the_ground_after_a_refusal(open_page):
    operator = FakeOperator()
    with serve_console(operator, ConsoleSettings(console_port=0)) as url:
        page = open_page(url)
        button = page.get_by_role("button", name="Name the ground just driven over")
        button.click()
        page.keyboard.type("path")
        page.select_option("#gait", "careful")
        for message in ("Drive forward", "Learned 'path'"):
            expect(button).to_have_attribute("aria-pressed", "true")
            page.get_by_text("Teach").click()
            expect(page.locator("#message")).to_have_text(message)
        expect(button).to_have_attribute("aria-pressed", "false")
        operator.actions = COMMON_ACTIONS
        expect(button).to_be_hidden()
    assert operator.commands == [EXPECTED_COMMAND] * 2


def test_qt_widget_labels_the_ground_after_a_refusal(qt_application):
    from sals_ros.console.rqt.widget import OperatorWidget

    operator = FakeOperator()
    widget = OperatorWidget(operator)
    widget.show()
    process_events_until(widget.ground_button.isVisible)
    widget.ground_button.click()
    widget.name_input.setText("path")
    widget.gait_selector.setCurrentText("careful")
    widget.teach_button.click()
    process_events_until(lambda: "Drive forward" in widget.message_label.text())
    process_events_until(widget.teach_button.isEnabled)
    widget.teach_button.click()
    process_events_until(lambda: widget.message_label.text() == "Learned 'path'")
    widget.stop()
    assert operator.commands == [EXPECTED_COMMAND] * 2
    assert not widget.ground_button.isChecked()
    assert not widget.teach_button.isEnabled()
