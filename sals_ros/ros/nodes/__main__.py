"""The entry point of one node: python -m sals_ros.ros.nodes NAME [--ros-args ...]"""

import importlib
import sys

from sals_ros.core.errors import SalsError
from sals_ros.ros.graph import CONFIGURATION_ERROR_STATUS
from sals_ros.runtime.thread_pools import disable_spin_waiting


def main(name: str) -> None:
    disable_spin_waiting()
    module_name = "sals_ros.console.node" if name == "console" else f"sals_ros.ros.nodes.{name}"
    try:
        importlib.import_module(module_name).NODE.main()
    except KeyboardInterrupt:
        return
    except SalsError as error:
        print(f"{name}: {error}", file=sys.stderr)
        sys.exit(CONFIGURATION_ERROR_STATUS)
    except ModuleNotFoundError as error:
        print(
            f"{name}: {sys.executable} has no module '{error.name}'. Activate the virtual environment that contains "
            "requirements.txt, or launch with python:=/path/to/venv/bin/python",
            file=sys.stderr,
        )
        sys.exit(CONFIGURATION_ERROR_STATUS)


if __name__ == "__main__":
    main(sys.argv[1])
