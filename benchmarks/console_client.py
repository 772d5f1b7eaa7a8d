"""An HTTP client that loads the web console as a browser on another machine would."""

import json
import time
from contextlib import suppress
from urllib.request import urlopen

CONSOLE_PORT = 8779
CONSOLE_URL = f"http://127.0.0.1:{CONSOLE_PORT}/"
OVERVIEW_INTERVAL_SECONDS = 0.3


def poll_console(duration_seconds: float) -> None:
    """Fetch every image, and the overview periodically."""
    deadline = time.monotonic() + duration_seconds
    sequence_number = ""
    last_overview_time = 0.0
    while time.monotonic() < deadline:
        with urlopen(f"{CONSOLE_URL}image?after={sequence_number}") as response:
            if response.read():  # the body is empty when the long poll times out
                sequence_number = json.loads(response.headers["X-Image-Metadata"])["sequence_number"]
        if time.monotonic() - last_overview_time > OVERVIEW_INTERVAL_SECONDS:
            with urlopen(f"{CONSOLE_URL}overview") as response:
                response.read()
            last_overview_time = time.monotonic()


def is_console_serving_images() -> bool:
    with suppress(OSError), urlopen(f"{CONSOLE_URL}image") as response:
        return response.status == 200
    return False
