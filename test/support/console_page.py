"""Pointer actions on the web console's image, and a base class for fake operators."""

from sals_ros.console.operator import Operator, Overview, Reply


class EmptyOperator(Operator):
    """Shows nothing and accepts every command."""

    def get_overview(self):
        return Overview("")

    def get_image(self, view):
        return None

    def get_frame(self, sequence_number):
        return b"frame"

    def get_thumbnail(self, kind, entry_id):
        return b""

    def run_command(self, command):
        return Reply(command.action)


def to_screen_point(page, x, y):
    """Convert a pixel of a 640x480 camera."""
    bounds = page.locator("#image").bounding_box()
    scale = min(bounds["width"] / 640, bounds["height"] / 480)
    screen_x = bounds["x"] + bounds["width"] / 2 + (x - 320) * scale
    screen_y = bounds["y"] + bounds["height"] / 2 + (y - 240) * scale
    return screen_x, screen_y


def click_pixel(page, x, y):
    page.mouse.click(*to_screen_point(page, x, y))


def drag_box(page, box, before_release=lambda: None):
    page.mouse.move(*to_screen_point(page, *box[:2]))
    page.mouse.down()
    page.mouse.move(*to_screen_point(page, *box[2:]))
    before_release()
    page.mouse.up()
