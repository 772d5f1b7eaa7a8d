"""The web console in Chromium. All tests share one graph of real nodes."""

import re
import socket

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from console_page import click_pixel, drag_box, to_screen_point
from full_graph import CAT_MASK, FACE_MASK, SCENE, read_newest_lesson, reset_graph, run_full_graph
from http_requests import JSON_HEADERS, fetch_status
from live_graph import (
    TIMEOUT_SECONDS,
    MessageRecorder,
    restart_node,
    wait_for_object,
)
from playwright.sync_api import expect
from scenes import SHAPE, render_scene
from sensor_msgs.msg import Image

from sals_ros.core.errors import SalsError
from sals_ros.core.region import MAX_REGION_SIDE
from sals_ros.io.message_decoding import decode_pixels
from sals_ros.io.rle import decode_rle
from sals_ros.msg import Object
from sals_ros.ros.client import wait_until

pytestmark = [pytest.mark.ros, pytest.mark.slow]

EMPTY_SCENE, _ = render_scene(ground="grass")
FLOOR_BOX = (20, 350, 200, 470)
MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def graph(tmp_path_factory, rooms):
    with run_full_graph(tmp_path_factory.mktemp("graph"), rooms) as graph:
        yield graph


@pytest.fixture
def robot(graph):
    return reset_graph(graph)


@pytest.fixture
def page(robot, open_page):
    page = open_page(robot.url)
    expect(page.locator("#tracks .unknown")).to_have_count(1)
    expect(page.locator("#terrain-state")).to_have_text("No map")  # it moves the image when it appears
    expect(page.get_by_role("button", name="dense labels")).to_be_visible()
    return page


def label_cat(page, name):
    click_pixel(page, 320, 240)
    page.keyboard.type(f"{name}\n")
    expect(page.locator("#tracks .known")).to_have_text(name)
    expect(page.locator("#undo")).to_have_text(f"Undo: learned '{name}'")


def select_box(page, box, before_release=lambda: None):
    """Drag `box`, and return the mask that the page then highlights."""
    with page.expect_response("**/command", timeout=1000 * TIMEOUT_SECONDS) as response:
        drag_box(page, box, before_release)
    assert response.value.ok, response.value.text()
    expect(page.locator("#image.outlined")).to_be_visible()
    return decode_rle(response.value.json()["mask"], SHAPE)


def teach_selection(page, name):
    page.fill("#name", name)
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_have_text(f"Learned '{name}'")


def read_gaits(store):
    """Return each class's gait by name."""
    return {known.name: store.get_gaits().get(known.id, "") for known in store.get_classes()}


def edit_class(page, name, new_name, gait=""):
    page.locator("#classes button", has_text=name).click()
    page.fill("#new-name", new_name)
    page.select_option("#new-gait", gait)
    page.get_by_text("Save").click()


def test_label_is_shown_without_a_further_frame(robot, page):
    expect(page.locator("#summary")).to_contain_text(re.compile(r"frames a second, \d+ ms old"))
    robot.camera.image = None
    expect(page.locator("#image.stale")).to_be_visible()
    label_cat(page, "cat")
    robot.camera.image = SCENE
    recorder = MessageRecorder(robot.client, Image, "mask")
    class_mask, _ = decode_pixels(recorder.wait_for_message())
    robot.client.node.destroy_subscription(recorder.subscription)
    assert class_mask[[240, 470], 320].tolist() == [robot.client.classes[0].class_id, 255]


def test_one_save_is_one_transaction_and_one_undo_step(robot, page):
    label_cat(page, MARKUP)
    edit_class(page, MARKUP, "unknown", "avoid")
    expect(page.locator("#editor-message.error")).to_contain_text("reserved")
    page.locator("#cancel").click()
    assert read_gaits(robot.store) == {MARKUP: ""}

    edit_class(page, MARKUP, "猫", "avoid")
    expect(page.locator("#classes button")).to_have_text("猫avoid")
    expect(page.locator("#classes img")).not_to_have_js_property("naturalWidth", 0)
    page.locator("#undo", has_text="renamed").dblclick(delay=100)
    expect(page.locator("#classes button")).to_have_text(MARKUP)
    page.locator("#redo", has_text="renamed").click()
    expect(page.locator("#classes button")).to_have_text("猫avoid")
    assert page.title() == "sals_ros console"


def test_redrawn_outline_is_taught(robot, page):
    first_mask = select_box(page, FACE_MASK.box)
    page.keyboard.type("face")
    page.get_by_text("Redraw outline").click()
    mask = select_box(page, (490, 60, 590, 150))
    assert mask.area < 0.6 * first_mask.area
    page.keyboard.press("Enter")
    expect(page.locator("#tracks .known")).to_have_text("face")
    expect(page.locator("#tracks button")).to_have_count(2)
    assert read_newest_lesson(robot.store)[1].iou(mask) > 0.95


def test_undo_reverts_a_dismissal_or_a_drop_and_keeps_the_earlier_lesson(robot, page):
    label_cat(page, "cat")
    select_box(page, FACE_MASK.box)
    _, face = wait_for_object(robot.client, Object.UNKNOWN, "", lambda entry: entry.unknown_id)
    page.get_by_text("Stop following").click()
    expect(page.locator("#tracks button")).to_have_count(1)
    page.get_by_text("Undo: stopped following an object").click()
    expect(page.locator("#tracks button")).to_have_count(2)
    page.get_by_text("Redo: stopped following an object").click()
    expect(page.locator("#tracks button")).to_have_count(1)

    face_card = page.locator(f'#unknowns .card:has(img[src*="unknown/{face.unknown_id}?"])')
    face_card.click()
    expect(page.locator("#image.outlined")).to_have_js_property("width", MAX_REGION_SIDE)
    page.locator("#dismiss").click()
    expect(face_card).to_have_count(0)
    page.get_by_text("Undo: dismissed an unknown object").click()
    expect(face_card).to_have_count(1)
    expect(page.locator("#undo")).to_have_text("Undo: stopped following an object")
    assert read_gaits(robot.store) == {"cat": ""}


def test_dropping_the_gazed_at_object_offers_the_mode_switch(robot, page):
    page.locator("#tracks button").click()
    page.get_by_text("Stop following", exact=True).click()
    expect(page.locator("#question")).to_contain_text("under the cross")
    page.get_by_text("Follow only what I select").click()
    expect(page.get_by_text("Follow the cross again")).to_be_visible()
    expect(page.locator("#tracks button")).to_have_count(0)
    page.get_by_text("Undo: stopped following the cross").click()
    expect(page.locator("#tracks button")).to_have_count(1)


def test_lessons_in_quick_succession_are_separate_and_can_be_merged_moved_and_removed(robot, page):
    held_routes = []
    select_box(page, CAT_MASK.box)
    page.route("**/command", lambda route: held_routes.append(route), times=1)
    page.select_option("#gait", "avoid")
    page.locator("#name").press_sequentially("chair\n")
    floor_mask = select_box(page, FLOOR_BOX)
    page.keyboard.type("car")
    held_routes[0].continue_()
    expect(page.locator("#message")).to_have_text("Learned 'chair'")
    page.keyboard.type("pet\n")
    expect(page.locator("#classes button")).to_have_text(["carpet", "chairavoid"])
    assert read_newest_lesson(robot.store)[1].iou(floor_mask) > 0.9

    edit_class(page, "carpet", "Chair")
    expect(page.locator("#question-classes .card")).to_have_text(["carpet", "chairavoid"])
    page.locator("#decline").click()
    assert read_gaits(robot.store) == {"chair": "avoid", "carpet": ""}
    page.get_by_text("Save").click()
    page.get_by_role("button", name="Merge").click()
    expect(page.locator("#classes button")).to_have_text(["chairavoid"])

    page.locator("#classes button").click()
    page.get_by_text("Lesson 2").click()
    page.fill("#lesson-class", "gravel")
    page.keyboard.press("Enter")
    expect(page.locator("#lessons .card")).to_have_count(1)
    assert read_gaits(robot.store) == {"chair": "avoid", "gravel": ""}
    page.get_by_text("Lesson 1").click()
    page.get_by_text("Remove lesson").click()
    expect(page.locator("#editor")).to_be_hidden()
    expect(page.locator("#classes button")).to_have_text(["gravel"])


def test_wrongly_labelled_region_of_the_dense_labels_is_taught_without_a_track(robot, page):
    select_box(page, FLOOR_BOX)
    teach_selection(page, "carpet")
    robot.client.call_service("reset")
    with page.expect_response(lambda response: "view=dense" in response.url and response.status == 200):
        page.get_by_role("button", name="dense labels").click()
    expect(page.locator("#tracks button")).to_have_count(0)
    mask = select_box(page, (420, 350, 620, 470))
    expect(page.locator("#reject")).to_have_text("This is not carpet")
    teach_selection(page, "gravel")
    assert read_newest_lesson(robot.store)[1].iou(mask) > 0.9
    wait_until(lambda: len(robot.client.objects[-1].objects) == 1, TIMEOUT_SECONDS, "only the gazed-at track")


def test_selection_survives_a_long_drag_and_a_restart_of_the_nodes(robot, page):
    def replace_scene():
        robot.camera.image = EMPTY_SCENE
        page.wait_for_timeout(5500)  # longer than the tracker's frame buffer

    label_cat(page, "cat")
    mask = select_box(page, FACE_MASK.box, replace_scene)
    assert mask.iou(FACE_MASK) > 0.8
    page.keyboard.type("face")
    for name in ("sam_track", "classifier", "console"):
        robot.nodes.processes[name].kill()
    expect(page.locator("#summary")).to_have_text("Not connected")
    page.keyboard.press("Enter")
    expect(page.locator("#message.error")).to_contain_text("did not respond")
    for name in ("console", "sam_track", "classifier"):
        restart_node(robot.nodes, name)
    wait_until(lambda: check_class_list_during_outage(page), TIMEOUT_SECONDS, "the error to clear")

    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_have_text("Learned 'face'")
    image, taught_mask = read_newest_lesson(robot.store)
    assert taught_mask.iou(mask) > 0.95
    assert abs(image.mean((0, 1)) - SCENE.mean((0, 1))).max() < 2
    page.get_by_text("Undo: learned 'face'").click()
    expect(page.locator("#undo")).to_have_text("Undo: learned 'cat'")


def check_class_list_during_outage(page):
    """Assert that the class is still listed. Return whether the outage's error has cleared."""
    assert page.locator("#classes button").all_text_contents() == ["cat"]
    page.wait_for_timeout(100)
    return page.locator("#message").text_content() == "The robot responds again"


def test_sensor_view_has_no_tracks(page):
    page.get_by_text("colour sensor").click()
    expect(page.locator("#tracks button")).to_have_count(0)


def test_labeling_by_touch_at_phone_width(robot, open_page):
    page = open_page(robot.url, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
    expect(page.locator("#tracks .unknown")).to_have_count(1)
    expect(page.locator("#terrain")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.touchscreen.tap(*to_screen_point(page, *FACE_MASK.box.center))
    expect(page.locator("#name")).to_be_focused()
    page.select_option("#gait", "careful")
    page.fill("#name", "face")
    page.locator("#teach").tap()
    expect(page.locator("#classes button")).to_have_text("facecareful")


def test_labeling_by_keyboard(robot, page):
    page.locator("#views button").first.focus()
    while page.evaluate("document.activeElement.id") != "image":
        page.keyboard.press("Tab")
    for key in ("ArrowLeft", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#message")).to_have_text("The name is empty")
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type("cat\n")
    wait_for_object(robot.client, Object.KNOWN, "cat")


def test_ground_label_reaches_the_locator(page):
    page.get_by_text("Name the ground just driven over").click()
    page.keyboard.type("path\n")
    expect(page.locator("#message.error")).to_contain_text("without odometry")


def test_rejected_object_is_unknown_until_undo(page):
    label_cat(page, "dog")
    page.locator("#tracks .known").click()
    page.get_by_text("This is not dog").click()
    expect(page.locator("#tracks .unknown")).to_have_count(1)
    page.get_by_text("Undo: rejected").click()
    expect(page.locator("#tracks .known")).to_have_text("dog")
    page.locator("#classes button").click()
    page.get_by_text("Forget").click()
    expect(page.locator("#undo")).to_have_text("Undo: forgot 'dog'")


def test_search_without_its_model_names_the_command_that_fetches_it(page):
    page.fill("#find-text", "cat")
    page.keyboard.press("Enter")
    expect(page.locator("#find-message.error")).to_contain_text("sals models fetch --words")
    expect(page.locator("#warnings")).not_to_contain_text("finder")


def test_undefined_gait_is_rejected(robot, page):
    label_cat(page, "cat")
    with pytest.raises(SalsError, match="no gait 'hop'; it has normal, careful, avoid"):
        robot.client.call_service("set_gait", name="cat", gait="hop")


def test_pick_without_a_frame_is_rejected(graph):
    assert fetch_status(f"{graph.url}command", b'{"action": "pick", "coordinates": [1, 1]}', JSON_HEADERS) == 400


def test_stalled_client_does_not_block_other_clients(graph):
    with socket.create_connection(("127.0.0.1", graph.port)) as stalled_client:
        stalled_client.sendall(b"GET /image HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200)
        wait_until(lambda: fetch_status(f"{graph.url}image") == 200, TIMEOUT_SECONDS, "an image for another client")
