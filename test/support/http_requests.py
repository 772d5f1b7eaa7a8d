"""HTTP requests to a console that the test has started."""

import urllib.error
import urllib.request

JSON_HEADERS = {"Content-Type": "application/json"}


def fetch_status(url, body=None, headers=None):
    """Return the status code of a GET, or of a POST if there is a `body`. Proxy settings do not apply."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, body, headers or {})) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code
