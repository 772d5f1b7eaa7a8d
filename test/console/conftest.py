import os
import shutil
from urllib.parse import urljoin

import pytest

BROWSER_TIMEOUT_MS = 90_000


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("needs chromium on the path")
    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def open_page(browser):
    """Return a function that opens a URL. The test fails on a script error or a request to another origin."""
    pages = []
    script_errors = []
    cross_origin_urls = []

    def open_url(url, **options):
        def record_request(request):
            if not request.url.startswith(urljoin(url, "/")):
                cross_origin_urls.append(request.url)

        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: script_errors.append(error))
        page.on("request", record_request)
        page.goto(url)
        return page

    yield open_url
    for page in pages:
        page.close()
    assert not script_errors
    assert not cross_origin_urls


@pytest.fixture(scope="module")
def qt_application():
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from qtpy.QtWidgets import QApplication

    return QApplication.instance() or QApplication([])
