"""Running `sals drmn` commands from fixtures whose scope is wider than that of the `sals` fixture."""

import io
from contextlib import redirect_stdout

from sals_ros.cli.main import app


def run_command(*arguments):
    """Run the command in this process and return its standard output."""
    with redirect_stdout(io.StringIO()) as output:
        app(list(map(str, arguments)), standalone_mode=False)
    return output.getvalue()
