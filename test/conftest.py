import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings
from rooms import build_learn_arguments, write_rooms

from benchmarks.clips import DATA
from sals_ros.cli.main import app, main
from sals_ros.core.settings import load_settings
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.runtime.thread_pools import disable_spin_waiting

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis_settings.load_profile("seeded")
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
disable_spin_waiting()  # the workers of xdist inherit it


@pytest.fixture(scope="session", autouse=True)
def isolate_user_directories(tmp_path_factory):
    for name in ("XDG_DATA_HOME", "XDG_STATE_HOME"):
        os.environ[name] = str(tmp_path_factory.mktemp(name))


@pytest.fixture(scope="session")
def data() -> Path:
    if not DATA.is_dir():
        pytest.skip(f"no test data at {DATA}; set SALS_DATA")
    return DATA


@pytest.fixture
def sals(tmp_path, monkeypatch, capsys):
    """Run the command in `tmp_path` and in this process, so that models stay loaded. Return its output or error."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["sals", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main()
        assert bool(exit_info.value.code) == bool(status), exit_info.value.code
        return exit_info.value.code if status else capsys.readouterr().out

    return run_command


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """A directory of labelled images of three sensors, with a model that has learned `colour` and `depth`."""
    directory = write_rooms(tmp_path_factory.mktemp("rooms"))
    for sensor in ("colour", "depth"):
        app(
            [*map(str, build_learn_arguments(directory, directory / "model.safetensors", sensor))],
            standalone_mode=False,
        )
    return directory


@pytest.fixture
def settings(tmp_path):
    return load_settings(store=str(tmp_path / "classes.sqlite3"))


@pytest.fixture
def client():
    pytest.importorskip("rclpy", reason="needs ROS 2")
    from sals_ros.ros.client import GraphClient, isolate_dds_domain

    isolate_dds_domain()
    with GraphClient() as client:
        yield client


@pytest.fixture
def nodes(client, settings):
    from live_graph import describe_core_graph, run_graph

    with run_graph(client, describe_core_graph(settings)) as nodes:
        yield nodes


@pytest.fixture
def recogniser(settings):
    return Recogniser(settings)
