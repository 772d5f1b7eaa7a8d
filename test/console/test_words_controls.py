"""Suggested names, the text search and rejections in both views, against a fake operator."""

import threading

import pytest
from console_page import EmptyOperator
from playwright.sync_api import expect
from qt_events import process_events_until
from scenes import load_photo, render_scene

from sals_ros.console.operator import COMMON_ACTIONS, Command, Overview, Reply, ViewImage
from sals_ros.console.web.server import serve_console
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.settings import ConsoleSettings

pytestmark = pytest.mark.slow

MARKUP = "<b>R&D</b>"
TRACK_ID = 2**60 + 1  # JavaScript's numbers and Qt's int cannot hold it
STAMP = 1_700_000_000_123_456_789
IMAGE, (CAT_MASK,) = render_scene(("chelsea", 320, 240), radius=120)
SUGGESTIONS = {7: ["cup", MARKUP, "x" * 100], 8: [], 9: ["person", "hard hat", "fire extinguisher"]}
EXPECTED_LABEL = Command(action="label", name=MARKUP, unknown_id=7)
EXPECTED_REJECTION = Command(action="reject", name=MARKUP, track_id=TRACK_ID, stamp=STAMP, frame=b"frame", mask="mask")


class FakeOperator(EmptyOperator):
    """Shows one known track. A search blocks until `search_event` is set, and finds nothing."""

    def __init__(self):
        self.actions = (*COMMON_ACTIONS, "find")
        self.commands = []
        self.search_event = threading.Event()
        self._set_object(SeenObject(TRACK_ID, State.KNOWN, CAT_MASK, 1, MARKUP), 1)

    def get_overview(self):
        unknowns = [
            {"id": unknown_id, "sightings": 2, "suggestions": names, "version": 0}
            for unknown_id, names in SUGGESTIONS.items()
        ]
        return Overview("", unknowns=unknowns, actions=self.actions)

    def get_image(self, view):
        return self._image

    def get_thumbnail(self, kind, entry_id):
        return encode_jpeg(limit_size(load_photo("astronaut" if entry_id == 9 else "coffee"), 128))

    def run_command(self, command):
        if command.action == "pick":
            return Reply("selected", TRACK_ID, "mask", MARKUP, encode_jpeg(IMAGE))
        self.commands.append(command)
        if command.action == "find":
            self.search_event.wait(90)
            raise SalsError(f"nothing in view matches '{command.text}'")
        if command.action == "reject":
            self._set_object(SeenObject(TRACK_ID, State.UNKNOWN, CAT_MASK), 2)
        return Reply(f"{command.action} '{command.name}'")

    def _set_object(self, seen_object, sequence_number):
        self._image = ViewImage(encode_jpeg(IMAGE), STAMP, sequence_number, [seen_object], b"frame")


@pytest.fixture
def operator():
    return FakeOperator()


@pytest.fixture
def page(operator, open_page):
    with serve_console(operator, ConsoleSettings(console_port=0)) as url:
        yield open_page(url, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
        operator.search_event.set()


@pytest.fixture
def widget(operator, qt_application):
    from sals_ros.console.rqt.widget import OperatorWidget

    widget = OperatorWidget(operator)
    widget.show()
    process_events_until(widget.unknown_list.count)
    yield widget
    operator.search_event.set()
    widget.stop()


def test_web_page_labels_an_unknown_with_one_tap(operator, page):
    suggestions = page.locator("#unknowns .suggestion")
    expect(suggestions).to_have_text([name for names in SUGGESTIONS.values() for name in names])
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert not operator.commands
    suggestions.nth(1).tap()
    expect(page.locator("#message")).to_have_text(f"Label '{MARKUP}'")
    assert operator.commands == [EXPECTED_LABEL]


def test_web_page_rejects_a_class_during_a_search(operator, page):
    page.fill("#find-text", MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator("#find-message")).to_have_text("Searching…")
    page.keyboard.press("Enter")
    expect(page.locator("#reject")).to_be_hidden()
    page.locator("#tracks .known").tap()
    page.get_by_role("button", name=f"This is not {MARKUP}").tap()
    expect(page.locator("#reject")).to_be_hidden()
    operator.search_event.set()
    expect(page.locator("#find-message.error")).to_have_text(f"Nothing in view matches '{MARKUP}'")
    expect(page.locator("#find")).to_be_enabled()
    assert operator.commands == [Command(action="find", text=MARKUP), EXPECTED_REJECTION]
    operator.actions = COMMON_ACTIONS
    expect(page.locator("#find-form")).to_be_hidden()


def test_qt_widget_labels_an_unknown_with_one_click(operator, widget):
    from qtpy.QtWidgets import QPushButton

    buttons = widget.unknown_list.itemWidget(widget.unknown_list.item(0)).findChildren(QPushButton)
    assert [button.text() for button in buttons] == ["cup", "<b>R&&D</b>", "x" * 100]
    buttons[1].click()
    process_events_until(lambda: widget.message_label.text() == f"Label '{MARKUP}'")
    assert operator.commands == [EXPECTED_LABEL]


def test_qt_widget_rejects_a_class_during_a_search(operator, widget):
    widget.find_input.setText(MARKUP)
    for _ in range(2):
        widget.find_input.returnPressed.emit()
    process_events_until(lambda: operator.commands and widget.image_view.current_image)
    assert widget.reject_button.isHidden()
    widget.image_view.picked.emit([320.0, 240.0])
    process_events_until(widget.reject_button.isVisible)
    assert widget.reject_button.text() == "This is not <b>R&&D</b>"
    widget.reject_button.click()
    process_events_until(lambda: widget.message_label.text() == f"Reject '{MARKUP}'")
    assert widget.reject_button.isHidden()
    operator.search_event.set()
    process_events_until(lambda: f"Nothing in view matches '{MARKUP}'" in widget.message_label.text())
    assert not widget.find_input.isReadOnly()
    assert operator.commands == [Command(action="find", text=MARKUP), EXPECTED_REJECTION]
