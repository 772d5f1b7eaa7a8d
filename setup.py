"""Builds the messages with the CMakeLists.txt that colcon uses, and packs them with the Python sources."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py

SOURCE = Path(__file__).resolve().parent
ROS = importlib.util.find_spec("ament_package")  # without ROS, only the library and its commands are built


def build_interfaces(build_directory: Path) -> Path:
    """Build in `build_directory`, and return the directory that CMake installed into."""
    # pip's build isolation moves the prefix, so take it from <prefix>/lib/pythonX.Y/site-packages/ament_package.
    prefix = Path(ROS.origin).parents[4]
    environment = {"AMENT_PREFIX_PATH": str(prefix), **os.environ}
    stage = build_directory / "stage"
    shutil.rmtree(stage, ignore_errors=True)
    options = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_INSTALL_PREFIX": stage,
        "CMAKE_PREFIX_PATH": environment["AMENT_PREFIX_PATH"].replace(os.pathsep, ";"),
        "Python3_EXECUTABLE": sys.executable,
        "PYTHON_INSTALL_DIR": "python",
        "BUILD_TESTING": "OFF",
        "SALS_PIP_BUILD": "ON",
    }
    for arguments in (
        ["-Wno-dev", "-S", SOURCE, "-B", build_directory, *(f"-D{name}={value}" for name, value in options.items())],
        ["--build", build_directory, "--parallel", str(os.cpu_count()), "--target", "install"],
    ):
        if subprocess.run(["cmake", *arguments], env=environment).returncode:
            # An editable install swallows ordinary exceptions and would succeed without the messages.
            sys.exit("CMake could not build the ROS messages; its output is above")
    return stage


class BuildWithInterfaces(build_py):
    def run(self):
        super().run()
        stage = build_interfaces(Path(self.get_finalized_command("build").build_temp).resolve() / "interfaces")
        package = (SOURCE if self.editable_mode else Path(self.build_lib)) / "sals_ros"
        generated = stage / "python" / "sals_ros"
        (generated / "__init__.py").unlink()  # rosidl's empty one would replace ours
        shutil.copytree(generated, package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.c", "__pycache__"))
        self.distribution.data_files[:] = [
            (str(file.parent.relative_to(stage)), [str(file)])
            for subdirectory in ("lib", "share", "include")
            for file in (stage / subdirectory).rglob("*")
            if file.is_file()
        ]


class DistributionWithInterfaces(Distribution):
    """The data files are known only after the build, but setuptools asks about them before it."""

    def has_ext_modules(self):
        return True

    def has_data_files(self):
        return True

    has_data = has_data_files  # the name that editable installs ask for


if ROS:
    setup(distclass=DistributionWithInterfaces, cmdclass={"build_py": BuildWithInterfaces}, data_files=[])
else:
    setup()
