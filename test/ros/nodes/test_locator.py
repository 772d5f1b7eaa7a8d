"""The locator node over DDS, with a fake robot as the camera, the segmenter and the classifier."""

import math
import time

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2")

from depth_robot import FLOOR_DEPTH, FakeRobot
from geometry_msgs.msg import TransformStamped
from live_graph import MessageRecorder, run_graph, wait_for_diagnostics
from nav_msgs.msg import OccupancyGrid
from scenes import render_plane_depth
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from stores import expire_undo_history
from visualization_msgs.msg import MarkerArray

from sals_ros import msg, srv
from sals_ros.cli.doctor import check_mounting
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.io.message_decoding import decode_frame, to_nanoseconds
from sals_ros.mapping.point_cloud import POINT_DTYPE
from sals_ros.mapping.pose import Pose
from sals_ros.recognition.storage.class_store import Lesson
from sals_ros.ros.client import wait_until
from sals_ros.ros.conversions.messages import parse_mask, to_image_message
from sals_ros.ros.graph import GraphOptions, describe_graph
from sals_ros.ros.nodes.base import LATCHED_QOS

pytestmark = [pytest.mark.ros, pytest.mark.slow]

MOUNTING = {"camera_height": 1.0, "camera_pitch": 40.0}
WALL_DEPTH = np.fmin(FLOOR_DEPTH, render_plane_depth(40, 0, 90, (0.9, 0, 0)))
FAULTS = [  # (attribute of the fake robot, faulty value, expected reason)
    ("depth", FLOOR_DEPTH[:360], "camera_info describes"),
    ("depth_frame_id", "infrared", "not aligned"),
    ("publishes_odometry", False, "odometry is stale"),
    ("publishes_labels", False, "stale: the newest dense labels"),
    ("frame_age_seconds", 2, "stale: the newest depth"),
]


@pytest.fixture
def terrains(client):
    return MessageRecorder(client, msg.Terrain, "terrain")


@pytest.fixture
def objects_3d(client):
    return MessageRecorder(client, msg.Object3DArray, "objects_3d")


def run_locator(client, parameters, depth_topic="/depth", sensors="", nodes="locator", odom_topic=""):
    options = GraphOptions(depth_topic, sensors=sensors, nodes=nodes, odom_topic=odom_topic)
    return run_graph(client, describe_graph("/camera/image", parameters, options))


def wait_for_walkable(terrains):
    return terrains.wait_for_message(lambda terrain: terrain.walkable)


def wait_for_reason(terrains, expected_reason):
    return terrains.wait_for_message(lambda terrain: expected_reason in terrain.reason)


def wait_for_distance(objects_3d, min_stamp=0):
    """Return the next result with matched depth. On a loaded host, the depth queue may drop a frame."""

    def has_distance(message):
        return to_nanoseconds(message.header.stamp) > min_stamp and not math.isnan(message.objects[0].distance)

    return objects_3d.wait_for_message(has_distance)


def receive_cloud(client, topic):
    return MessageRecorder(client, PointCloud2, topic, 1).wait_for_message()


def get_cost(costmap, x):
    """Return the cost at (x, 0) in the costmap's frame."""
    info = costmap.info
    column = int((x - info.origin.position.x) / info.resolution)
    row = int(-info.origin.position.y / info.resolution)
    return costmap.data[row * info.width + column]


def check_walkable_terrain(terrain):
    assert terrain.label == "stones"
    assert terrain.gait == "careful"
    assert terrain.header.frame_id == "optical"
    assert terrain.step_length == pytest.approx(0.08, abs=1e-3)
    assert terrain.free_distance == pytest.approx(3, abs=0.05)
    assert terrain.slope == pytest.approx(0, abs=1e-3)
    assert 0 < to_nanoseconds(terrain.valid_until) - to_nanoseconds(terrain.header.stamp) < 1e9


def check_positions(client, robot, objects_3d, depth):
    robot.depth = depth
    (located,) = wait_for_distance(objects_3d, min_stamp=time.time_ns()).objects
    assert located.track_id == 7
    assert located.distance == pytest.approx(np.median(FLOOR_DEPTH[200:]), rel=0.02)
    assert located.extent.x > 1
    cloud = receive_cloud(client, "points")
    points = np.frombuffer(cloud.data, POINT_DTYPE).reshape(cloud.height, cloud.width)
    assert points["label"][[0, 300], 0].tolist() == [255, 1]
    assert np.allclose(points["z"], FLOOR_DEPTH, atol=1e-3)
    markers = (
        MessageRecorder(client, MarkerArray, "markers").wait_for_message(lambda array: len(array.markers) > 1).markers
    )
    assert markers[-1].text == f"stones {located.distance:.2f} m"


def check_sensor_cloud(client, objects_3d):
    clouds = MessageRecorder(client, PointCloud2, "drmn/ir/points", 1)
    mask_publisher = client.node.create_publisher(Image, "drmn/ir/mask", 1)

    def publish_mask_and_poll():
        mask_publisher.publish(to_image_message(np.full((240, 320), 3, np.uint8), objects_3d[-1].header))
        return clouds

    wait_until(publish_mask_and_poll, 30, "the sensor's point cloud")
    assert np.frombuffer(clouds[0].data, POINT_DTYPE)["label"].tolist() == [3] * 240 * 320


def check_operator_gaits(robot, terrains):
    robot.publish_classes(gait="normal")
    assert terrains.wait_for_message(lambda terrain: terrain.gait == "normal").step_length == 0.25
    robot.publish_classes(gait="avoid")
    assert not terrains.wait_for_message(lambda terrain: terrain.gait == "avoid").walkable
    robot.publish_classes()


def check_label_cloud(client):
    points = np.frombuffer(receive_cloud(client, "segmentation/points").data, POINT_DTYPE)
    assert (points["label"] == 1).all()
    assert np.allclose(points["z"], FLOOR_DEPTH.ravel(), atol=1e-3)


def check_map(client, robot, terrains):
    costmaps = MessageRecorder(client, OccupancyGrid, "ground/costmap", LATCHED_QOS)
    obstacles = MessageRecorder(client, PointCloud2, "ground/obstacles")
    assert costmaps.wait_for_message(lambda costmap: get_cost(costmap, 1.5) == 41).header.frame_id == "world"
    robot.depth = WALL_DEPTH
    assert wait_for_reason(terrains, "not level").free_distance == pytest.approx(0.9, abs=0.06)
    costmaps.wait_for_message(lambda costmap: get_cost(costmap, 0.9) == 100)
    cloud = obstacles.wait_for_message(lambda cloud: cloud.width)
    assert cloud.header.frame_id == "world"
    assert np.allclose(np.frombuffer(cloud.data, np.float32)[::3], 0.9, atol=0.03)
    robot.depth = FLOOR_DEPTH
    assert call_service(client, Trigger, "ground/clear").success


def call_service(client, service_type, service_name, **fields):
    service = client.node.create_client(service_type, service_name)
    wait_until(service.service_is_ready, 30, service_name)
    future = service.call_async(service_type.Request(**fields))
    wait_until(future.done, 30, f"the response of {service_name}")
    return future.result()


def check_ground_lesson(client, robot):
    requests = []

    def teach(request, response):
        requests.append(request)
        response.success = True
        response.class_id = 9
        return response

    client.node.create_service(srv.Teach, "teach", teach)
    assert "drive forward" in call_service(client, srv.LabelGround, "label_ground", name="path").message
    robot.speed = 1.5
    wait_until(lambda: robot.x > 1.8, 30, "the robot to drive")
    robot.speed = 0.0
    assert call_service(client, srv.LabelGround, "label_ground", name="path", gait="normal").class_id == 9
    (request,) = requests
    assert request.name == "path"
    assert request.gait == "normal"
    assert decode_frame(request.images[0]).image.shape[:2] == parse_mask(request.masks[0]).shape


def check_fault(robot, terrains, attribute, value, expected_reason):
    wait_for_walkable(terrains)
    original_value = getattr(robot, attribute)
    setattr(robot, attribute, value)
    terrain = wait_for_reason(terrains, expected_reason)
    assert not terrain.walkable
    assert terrain.speed == 0
    setattr(robot, attribute, original_value)


def check_unmatched_depth(client, robot, terrains, objects_3d):
    """Objects need depth within `depth_tolerance`; the terrain does not."""
    robot.depth_offset_seconds = 0.06
    objects_3d.wait_for_message(lambda message: math.isnan(message.objects[0].distance))
    wait_for_diagnostics(client, "locator", lambda status: "unmatched" in status["message"], "the warning")
    wait_for_walkable(terrains)
    robot.depth_offset_seconds = 0


def check_old_bag(robot, terrains):
    robot.frame_age_seconds = 10**8  # played without /clock
    terrains.wait_for_message(lambda terrain: terrain.walkable and terrain.header.stamp.sec < time.time() - 10**7)
    check_fault(robot, terrains, "frozen_stamp_seconds", time.time() - robot.frame_age_seconds + 0.1, "stale")


def test_outputs_and_fault_handling(client, terrains, objects_3d):
    robot = FakeRobot(client, publish_class_lists=False)
    robot.publish_classes()
    with run_locator(client, MOUNTING, sensors="ir=/ir", odom_topic="/odom"), robot.stream_frames():
        wait_for_reason(terrains, "class lists have not arrived")
        robot.publish_merged_classes()
        check_walkable_terrain(wait_for_walkable(terrains))
        check_operator_gaits(robot, terrains)
        check_map(client, robot, terrains)
        check_ground_lesson(client, robot)
        for fault in FAULTS:
            check_fault(robot, terrains, *fault)
        check_unmatched_depth(client, robot, terrains, objects_3d)
        check_positions(client, robot, objects_3d, np.rint(FLOOR_DEPTH * 1000).astype(np.uint16))
        check_label_cloud(client)
        check_sensor_cloud(client, objects_3d)
        check_old_bag(robot, terrains)


def test_a_drmn_mask_labels_the_terrain(client, terrains, tmp_path):
    (tmp_path / "terrains.yaml").write_text(
        "lawn: {walkable: true, step_length: 0.3, speed: 0.5}\ngaits: {avoid: {walkable: false}}\n"
    )
    parameters = {**MOUNTING, "terrain_sensor": "ir", "terrains": str(tmp_path / "terrains.yaml")}
    robot = FakeRobot(client)
    classes = [msg.KnownClass(class_id=class_id, name=name) for class_id, name in enumerate(["lawn", "Stones"])]
    class_publisher = client.node.create_publisher(msg.KnownClassArray, "drmn/ir/classes", LATCHED_QOS)
    class_publisher.publish(msg.KnownClassArray(classes=classes))
    mask = np.zeros((30, 40), np.uint8)
    mask_publisher = client.node.create_publisher(Image, "drmn/ir/mask", 1)
    client.node.create_subscription(
        Image, "/depth", lambda depth: mask_publisher.publish(to_image_message(mask, depth.header)), 1
    )
    with run_locator(client, parameters, sensors="ir=/ir"), robot.stream_frames():
        assert wait_for_walkable(terrains).label == "lawn"
        robot.publish_classes(gait="avoid")
        mask[:] = 1
        assert terrains.wait_for_message(lambda terrain: terrain.gait == "avoid").label == "stones"
        mask[:] = 255
        assert not wait_for_reason(terrains, "unknown").walkable


def test_without_depth_objects_have_no_distance(client, terrains, objects_3d):
    with run_locator(client, {}, depth_topic=""), FakeRobot(client).stream_frames():
        assert not wait_for_reason(terrains, "no depth topic").walkable
        assert math.isnan(objects_3d.wait_for_message().objects[0].distance)


def test_without_pose_nothing_is_walkable_and_doctor_offers_one(client, terrains, objects_3d, settings):
    topics = ("/depth", "/camera/image", "")
    with run_locator(client, {}), FakeRobot(client).stream_frames():
        assert not wait_for_reason(terrains, "camera_height").walkable
        assert wait_for_distance(objects_3d).objects[0].distance > 0
        assert "--set camera_height=1.00 --set camera_pitch=40.0" in check_mounting(settings, *topics)
        with pytest.raises(SalsError, match=r"by 0\.00 m and 10\.0 degrees"):
            check_mounting(load_settings(camera_height=1, camera_pitch=30), *topics)


def test_pose_comes_from_tf(client, terrains):
    tf2_ros = pytest.importorskip("tf2_ros", reason="needs tf2_ros")
    broadcaster = tf2_ros.StaticTransformBroadcaster(client.node)
    with run_locator(client, {}), FakeRobot(client).stream_frames():
        wait_for_reason(terrains, "TF has no transform from 'base_footprint' to 'optical'")
        mounting = TransformStamped(header=Header(frame_id="base_footprint"), child_frame_id="optical")
        mounting.transform.translation.z = 1.0
        rotation = Rotation.from_matrix(Pose.from_mounting(1, 35, 0).rotation)
        quaternion = mounting.transform.rotation
        quaternion.x, quaternion.y, quaternion.z, quaternion.w = rotation.as_quat()
        broadcaster.sendTransform(mounting)
        assert math.degrees(wait_for_walkable(terrains).slope) == pytest.approx(5, abs=0.1)

        costmaps = MessageRecorder(client, OccupancyGrid, "ground/costmap")
        assert costmaps.wait_for_message().header.frame_id == "base_footprint"
        odometry_broadcaster = tf2_ros.TransformBroadcaster(client.node)

        def send_odometry():
            header = Header(frame_id="odom", stamp=client.node.get_clock().now().to_msg())
            odometry = TransformStamped(header=header, child_frame_id="base_footprint")
            odometry.transform.translation.x = 100.0
            odometry_broadcaster.sendTransform(odometry)

        timer = client.node.create_timer(0.02, send_odometry)
        costmap = costmaps.wait_for_message(lambda message: message.header.frame_id == "odom")
        assert costmap.info.origin.position.x == pytest.approx(96, abs=0.1)
        wait_for_walkable(terrains)
        timer.cancel()
        wait_for_reason(terrains, "the odometry is stale")


def test_classifier_mask_ids_and_merged_prohibitions_are_applied(client, terrains, recogniser, settings, tmp_path):
    views = recogniser.learner.embed_crops([np.zeros((32, 32, 3), np.uint8)])
    column = recogniser.learner.train_column(recogniser.snapshot.pnn, views)
    names = [*(f"class {index}" for index in range(1, 255)), "stones", "water"]
    lessons = [(Lesson(name, recogniser.learner.encode_stored_views(views)), column) for name in names]
    store = recogniser.store
    store.add_lessons("added", lessons, recogniser.learner.get_signature(recogniser.snapshot.pnn), 1)
    store.forget("class 1")
    store.rename("water", "stones")
    expire_undo_history(store)
    terrain_file = tmp_path / "terrains.yaml"
    terrain_file.write_text("water: {walkable: false}\nstones: {walkable: true, step_length: 0.1, speed: 0.1}\n")
    parameters = {**MOUNTING, "store": settings.store, "terrains": str(terrain_file)}
    robot = FakeRobot(client, publish_class_lists=False)
    robot.object.class_id = 255
    with run_locator(client, parameters, nodes="classifier,locator"), robot.stream_frames():
        assert not terrains.wait_for_message(lambda terrain: terrain.gait == "water").walkable
        for topic in ("points", "segmentation/points"):
            assert np.frombuffer(receive_cloud(client, topic).data, POINT_DTYPE)["label"][-1] == 1
