"""Every node, the web console and a camera, for tests of the whole graph."""

import socket
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from live_graph import (
    IMAGE_TOPIC,
    FakeCamera,
    run_graph,
    wait_for_object,
)
from scenes import SHAPE, render_scene

from sals_ros.core.mask import Mask
from sals_ros.msg import Object
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.views import decode_region
from sals_ros.ros.client import GraphClient, isolate_dds_domain
from sals_ros.ros.graph import GraphOptions, describe_graph

SCENE, (CAT_MASK, FACE_MASK) = render_scene(("chelsea", 320, 240), ("astronaut", 535, 130), radius=95)


def find_free_port():
    """The console must reuse its port after a restart, which rules out port 0."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def run_full_graph(directory, rooms):
    isolate_dds_domain()
    port = find_free_port()
    parameters = {"store": str(directory / "store"), "console_port": port}
    parameters["siglip_model"] = "nobody/nothing"  # everything else must work without this optional model
    options = GraphOptions(drmn_model=str(rooms / "model.safetensors"), sensors=f"colour={IMAGE_TOPIC}", console=True)
    with (
        GraphClient() as client,
        run_graph(client, describe_graph(IMAGE_TOPIC, parameters, options)) as nodes,
        FakeCamera(client, SCENE) as camera,
    ):
        store = ClassStore(Path(parameters["store"]))
        url = f"http://127.0.0.1:{port}/"
        yield SimpleNamespace(client=client, camera=camera, nodes=nodes, store=store, port=port, url=url)


def reset_graph(graph):
    """Return the graph with no classes and one track: the cat at the gaze point."""
    for known_class in graph.store.get_classes():
        graph.client.call_service("forget", name=known_class.name)
    graph.camera.image = SCENE
    graph.client.call_service("set_mode", mode="gaze")
    graph.client.call_service("reset")
    wait_for_object(graph.client, Object.UNKNOWN)
    return graph


def read_newest_lesson(store):
    """Return the image and the mask of the newest lesson, which must have one view."""
    (view,) = store.get_lesson(max(store.get_lessons())).views
    image, coverage = decode_region(view.region)
    return image, Mask.from_array(coverage > 127).resize(SHAPE)
