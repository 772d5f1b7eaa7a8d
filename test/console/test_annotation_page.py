"""`sals annotate --console` in Chromium, on the stored annotations of `support/annotations.py`."""

import base64
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import numpy as np
import pytest
from annotations import list_lesson_names, read_coco_masks, read_frame_labels, unpack_annotations
from playwright.sync_api import expect
from scenes import render_scene, save_image

from sals_ros.cli.main import app
from sals_ros.console.annotation import server
from sals_ros.console.web.access import TOKEN_VARIABLE
from sals_ros.core.mask import Mask
from sals_ros.io.message_decoding import decode_image
from sals_ros.io.recording import open_recording
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.views import decode_region

TOKEN = "0123456789abcdef"
TIMEOUT_SECONDS = 120
SHAPE = (180, 240)
MARKUP_NAME = "<img src=x>cup"

pytestmark = pytest.mark.slow


@pytest.fixture
def open_console(open_page, tmp_path, monkeypatch):
    """Return a function that runs the command on a thread, and returns its page and its future."""
    unpack_annotations(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    urls = queue.Queue()
    finished_events = []
    serve_review = server.serve_review

    @contextmanager
    def report_url(review, finished, settings):
        finished_events.append(finished)
        with serve_review(review, finished, settings) as url:
            urls.put(url.replace("...", TOKEN))
            yield url

    def start_command(directory, *options, source="clip.mp4"):
        arguments = ["annotate", source, "--out", directory, "--console", "--set", "console_port=0", *options]
        future = executor.submit(app, arguments, standalone_mode=False)
        future.add_done_callback(lambda _: future.exception() and urls.put(future.exception()))
        if isinstance(url := urls.get(timeout=TIMEOUT_SECONDS), BaseException):
            raise url
        page = open_page(url)
        wait_until_idle(page)
        return page, future

    monkeypatch.setattr(server, "serve_review", report_url)
    with ThreadPoolExecutor(1) as executor:
        yield start_command
        for finished in finished_events:
            finished.set()


def wait_until_idle(page):
    expect(page.locator("#review")).to_have_attribute("aria-busy", "false")


def click_button(page, selector):
    page.click(selector)
    wait_until_idle(page)


def type_name(page, name):
    page.keyboard.type(f"{name}\n")
    wait_until_idle(page)


def drag_box(page, x0, y0, x1, y1):
    """Drag between two pixels of the frame. Equal corners make a click."""
    bounds = page.locator("#frame").bounding_box()
    scale = min(bounds["height"] / SHAPE[0], bounds["width"] / SHAPE[1])
    center = np.array([bounds["x"] + bounds["width"] / 2, bounds["y"] + bounds["height"] / 2])
    start, end = (center + scale * (np.array([(x0, y0), (x1, y1)]) - np.divide(SHAPE[::-1], 2))).tolist()
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    with page.expect_response("**/command"):
        page.mouse.up()
    expect(page.locator("#prompt-options")).to_be_visible()
    wait_until_idle(page)


def read_canvas(page):
    data_url = page.locator("#frame").evaluate("canvas => canvas.toDataURL()")
    return decode_image(base64.b64decode(data_url.partition(",")[2])).astype(int)


def read_outline_box(page):
    image = read_canvas(page)
    return Mask.from_array((image[..., :2].min(2) > 200) & (image[..., 2] < 90)).box


def finish_annotation(page, future):
    page.click("#finish")
    expect(page.locator("#results")).to_be_visible()
    future.result(TIMEOUT_SECONDS)


def render_disc(x, y, radius):
    return render_scene(("astronaut", x, y), shape=SHAPE, radius=radius)[1][0]


def test_questions_are_answered_by_keyboard_and_finish_lists_the_files(open_console):
    page, future = open_console("unanswered")
    type_name(page, "cat")
    expect(page.locator("#selection-caption")).to_contain_text("Highlighted: object 2")
    type_name(page, "unknown")
    expect(page.locator("#status")).to_contain_text("reserved")
    page.locator("#answer").select_text()
    type_name(page, MARKUP_NAME)
    expect(page.locator("#progress")).to_contain_text("100% of the masks have a name")
    expect(page.locator("#class-cards span")).to_have_text(["cat", MARKUP_NAME])
    for thumbnail in page.locator("aside img").all():
        thumbnail.scroll_into_view_if_needed()
        expect(thumbnail).not_to_have_js_property("naturalWidth", 0)
    assert not future.done()
    finish_annotation(page, future)
    expect(page.locator("#results-headline")).to_contain_text("18 frames are labelled")
    paths = [Path(text) for text in page.locator("#results-files code").all_inner_texts()]
    assert {"coco.json", "labels.csv", "overlay.mp4"} <= {path.name for path in paths}
    assert all(path.exists() for path in paths)
    assert [read_frame_labels("unanswered")[index] for index in (1, 8, 15)] == ["cat", MARKUP_NAME, "cat"]


def test_image_follows_the_card_and_a_box_teaches_only_the_highlighted_mask(open_console):
    page, future = open_console("unanswered")
    click_button(page, "#questions button:has-text('Object 2')")
    frame_index = int(page.input_value("#frame-slider"))
    assert frame_index in range(7, 13)
    cup_pixels = np.s_[70:110, 100:140]
    expected_image = next(open_recording("clip.mp4").read_frames(frame_index))[1].image
    assert np.abs(read_canvas(page) - expected_image)[cup_pixels].mean() < 5
    page.locator("#frame-slider").fill("8")
    wait_until_idle(page)
    drag_box(page, 120, 90, 120, 90)
    assert read_outline_box(page).x1 < 174
    drag_box(page, 174, 12, 236, 74)
    face = render_disc(205, 43, 28)
    assert read_outline_box(page) == pytest.approx(face.box, abs=4)
    page.fill("#following-count", "2")
    page.focus("#answer")
    type_name(page, "face")
    expect(page.locator("#status")).to_have_text("Added 'face' in 3 frames.")
    finish_annotation(page, future)
    masks = read_coco_masks("unanswered", "face")
    assert list(masks) == [8, 9, 10]
    assert masks[10].iou(render_disc(205, 45, 28)) > 0.85
    assert read_frame_labels("unanswered") == {}
    _, coverage = decode_region(ClassStore(Path("unanswered/classes.sqlite3")).get_lesson(1).views[0].region)
    np.testing.assert_array_equal(coverage > 127, masks[8].to_array())


def test_mask_is_replaced_and_removed_and_each_is_one_undo_step(open_console):
    page, future = open_console("answered")
    click_button(page, "#tracklets button:has-text('cup')")
    page.locator("#frame-slider").fill("10")
    page.keyboard.press("PageDown")
    wait_until_idle(page)
    original_image = read_canvas(page)

    def replace_mask():
        drag_box(page, 95, 50, 143, 95)
        page.select_option("#prompt-target", label="the mask of cup (object 2)")
        wait_until_idle(page)
        highlighted_box = read_outline_box(page)
        type_name(page, "coffee")
        expect(page.locator("#status")).to_contain_text("Replaced the mask of object 2 in 2 frames")
        return highlighted_box

    replace_mask()
    assert list_lesson_names("answered") == ["cat", "coffee"]
    click_button(page, "#remove-mask")
    expect(page.locator("#selection-caption")).to_contain_text("No mask in this frame")
    page.dblclick("#undo-action")
    wait_until_idle(page)
    expect(page.locator("#undo-action")).to_have_text("Undo: replace the mask of object 2")
    click_button(page, "#undo-action")
    assert list_lesson_names("answered") == ["cat", "cup"]
    np.testing.assert_array_equal(read_canvas(page), original_image)
    highlighted_box = replace_mask()
    click_button(page, "#next-frame")
    click_button(page, "#remove-mask")
    finish_annotation(page, future)
    masks = read_coco_masks("answered", "coffee")
    assert list(masks) == [7, 8, 9, 10, 11]
    assert masks[11].box == pytest.approx(highlighted_box, abs=4)
    assert masks[11].area < masks[10].area / 2


def test_finished_annotation_reopens_and_corrected_names_survive_the_next_run(open_console, sals):
    page, future = open_console("answered", "--names", "names.csv")
    click_button(page, "#tracklets button:has-text('cup')")
    expect(page.locator("#answer")).to_have_value("cup")
    type_name(page, "mug")
    page.click("#class-cards button:has-text('cat')")
    page.fill("#class-name", "Mug")
    expect(page.locator("#rename-class")).to_be_disabled()
    click_button(page, "#merge-class")
    assert list_lesson_names("answered") == ["mug", "mug"]
    click_button(page, "#undo-action")
    page.click("#class-cards button:has-text('cat')")
    type_name(page, "kitten")
    finish_annotation(page, future)
    output = sals("annotate", "clip.mp4", "--out", "answered", "--names", "names.csv")
    assert "Kept 3 later correction(s)" in output
    assert list_lesson_names("answered") == ["kitten", "mug"]
    assert [read_frame_labels("answered")[index] for index in (1, 8, 15)] == ["kitten", "mug", "kitten"]


def test_command_is_refused_after_a_change_in_another_tab(open_console):
    page, _ = open_console("unanswered")
    command_url = urljoin(page.url, "command")
    assert "selection Field required" in page.request.post(command_url, data={"action": "dismiss"}).text()
    selection = {"revision": page.request.get(urljoin(page.url, "overview")).json()["revision"], "tracklet_id": 1}
    assert page.request.post(command_url, data={"action": "dismiss", "selection": selection}).ok
    type_name(page, "cat")
    expect(page.locator("#status")).to_contain_text("the annotation has changed")
    assert list_lesson_names("unanswered") == []


def test_short_tracks_are_explained_and_can_be_named(open_console):
    for index, frame in open_recording("clip.mp4").read_frames(17):
        save_image(Path(f"short/{index}.png"), frame.image)
    page, future = open_console("out", source="short")
    finish_annotation(page, future)
    expect(page.locator("#results-headline")).to_contain_text("0 frames are labelled")
    expect(page.locator("#results-notes")).to_contain_text("fewer than 5 frames raises no question: 1 of 1")
    page, future = open_console("out", source="short")
    drag_box(page, 68, 38, 172, 142)
    expect(page.locator("#prompt-target option")).to_have_text(["the mask of object 1"])  # not a second object
    page.click("#discard-prompt")
    click_button(page, "#tracklets button")
    type_name(page, "cat")
    finish_annotation(page, future)
    assert read_frame_labels("out") == {0: "cat", 1: "cat"}
