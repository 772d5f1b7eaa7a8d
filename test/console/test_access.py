"""Token, host name, origin and request checks of the web server, which need no nodes."""

import pytest
from console_page import EmptyOperator
from http_requests import JSON_HEADERS, fetch_status
from playwright.sync_api import expect

from sals_ros.console.web.access import TOKEN_VARIABLE, AccessPolicy
from sals_ros.console.web.server import MAX_COMMAND_BYTES, serve_console
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import ConsoleSettings

TOKEN = "0123456789abcdef"
UNDO_COMMAND = b'{"action": "undo"}'


@pytest.fixture
def token():
    return ""


@pytest.fixture
def url(token, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with serve_console(EmptyOperator(), ConsoleSettings(console_port=0)) as url:
        yield url.removesuffix("?token=...")


@pytest.mark.parametrize(("host", "token"), [("0.0.0.0", ""), ("192.0.2.1", "short"), ("robot", "")])
def test_non_loopback_host_requires_a_token(monkeypatch, host, token):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(SalsError, match="needs a token"):
        AccessPolicy(host)


@pytest.mark.parametrize("token", [TOKEN])
@pytest.mark.parametrize(
    ("path", "expected_status"), [("", 401), ("?token=...", 401), ("overview", 401), (f"overview?token={TOKEN}", 200)]
)
def test_requests_need_the_configured_token(url, path, expected_status):
    assert fetch_status(url + path) == expected_status


@pytest.mark.parametrize(
    ("path", "headers", "expected_status"),
    [
        ("overview", {}, 200),
        ("", {"Host": "localhost:1", "Sec-Fetch-Site": "cross-site"}, 200),
        ("overview", {"Host": "elsewhere.invalid"}, 403),
        ("image", {"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
def test_host_and_fetch_site_headers_are_checked(url, path, headers, expected_status):
    assert fetch_status(url + path, headers=headers) == expected_status


def test_valid_command_is_accepted(url):
    assert fetch_status(f"{url}command", UNDO_COMMAND, JSON_HEADERS) == 200


@pytest.mark.parametrize("origin", ["http://elsewhere.invalid", "http://127.0.0.1:1", "null"])
def test_cross_origin_command_is_forbidden(url, origin):
    assert fetch_status(f"{url}command", UNDO_COMMAND, JSON_HEADERS | {"Origin": origin}) == 403


def test_command_requires_the_json_content_type(url):
    assert fetch_status(f"{url}command", UNDO_COMMAND) == 415


def test_oversized_command_is_rejected(url):
    assert fetch_status(f"{url}command", bytes(MAX_COMMAND_BYTES + 1), JSON_HEADERS) == 413


@pytest.mark.parametrize(
    "body",
    [b"[", b'{"action": "reset"}', b'{"action": "dismiss", "unknown_id": -1}', b'{"action": "pick", "frame": "?"}'],
)
def test_invalid_command_is_rejected(url, body):
    assert fetch_status(f"{url}command", body, JSON_HEADERS) == 400


@pytest.mark.slow
@pytest.mark.parametrize("token", [TOKEN])
def test_page_reports_an_expired_token_until_it_is_renewed(url, open_page):
    page = open_page(f"{url}?token={TOKEN}")
    page.context.clear_cookies()
    expect(page.locator("#warnings")).to_contain_text("The access token has expired")
    page.evaluate("url => fetch(url)", f"{url}?token={TOKEN}")
    expect(page.locator("#warnings li")).to_have_count(0)
