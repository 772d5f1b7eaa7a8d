"""Conversion of located objects, point clouds, costmaps and poses."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Vector3
from geometry_msgs.msg import Pose as PoseMessage
from nav_msgs.msg import MapMetaData, OccupancyGrid
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from sals_ros import msg
from sals_ros.mapping.localization import LocatedObject
from sals_ros.mapping.point_cloud import POINT_DTYPE
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain_mapper import Costmap
from sals_ros.ros.conversions.messages import to_byte_array
from sals_ros.visualization.overlay import STATE_COLORS

MARKER_SIZE_METERS = 0.06
POINT_FIELDS = [
    PointField(
        name=name, offset=4 * index, datatype=PointField.UINT32 if name == "label" else PointField.FLOAT32, count=1
    )
    for index, name in enumerate(POINT_DTYPE.names or ())
]


def to_point_message(position: np.ndarray) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)


def parse_pose(position: Any, orientation: Any) -> Pose:
    quaternion = (orientation.x, orientation.y, orientation.z, orientation.w)
    return Pose.from_quaternion((position.x, position.y, position.z), quaternion)


def to_object_3d_message(located_object: LocatedObject) -> Any:
    seen_object, location = located_object
    center, extent = location.bounds
    x, y, z = extent.tolist()
    return msg.Object3D(
        track_id=seen_object.track_id,
        state=int(seen_object.state),
        class_id=seen_object.class_id,
        label=seen_object.label or "",
        distance=location.distance,
        nearest=to_point_message(location.nearest_point),
        centroid=to_point_message(location.centroid),
        center=to_point_message(center),
        extent=Vector3(x=x, y=y, z=z),
    )


def to_objects_3d_message(located_objects: Sequence[LocatedObject], header: Any) -> Any:
    return msg.Object3DArray(header=header, objects=list(map(to_object_3d_message, located_objects)))


def to_costmap_message(costmap: Costmap, header: Any) -> OccupancyGrid:
    height, width = costmap.costs.shape
    origin = PoseMessage(position=to_point_message(np.append(costmap.origin, costmap.robot_pose.translation[2])))
    info = MapMetaData(
        map_load_time=header.stamp, resolution=costmap.resolution, width=width, height=height, origin=origin
    )
    return OccupancyGrid(header=header, info=info, data=array("b", costmap.costs.tobytes()))


def to_obstacles_message(points: np.ndarray, header: Any) -> PointCloud2:
    """Convert Kx3 float32 points."""
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=POINT_FIELDS[:3],
        point_step=3 * points.itemsize,
        row_step=points.nbytes,
        data=to_byte_array(points),
        is_dense=True,
    )


def to_cloud_message(cloud: np.ndarray, header: Any) -> PointCloud2:
    """Convert an HxW array of `POINT_DTYPE`."""
    height, width = cloud.shape
    return PointCloud2(
        header=header,
        height=height,
        width=width,
        fields=POINT_FIELDS,
        point_step=POINT_DTYPE.itemsize,
        row_step=POINT_DTYPE.itemsize * width,
        data=to_byte_array(cloud),
        is_dense=False,
    )


def to_markers_message(located_objects: Sequence[LocatedObject], header: Any) -> MarkerArray:
    """Return a sphere at each object's nearest point, and its label and distance at its centroid."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for seen_object, location in located_objects:
        if not len(location.points):
            continue
        red, green, blue = (value / 255 for value in STATE_COLORS[seen_object.state])
        caption = f"{seen_object.label or 'unknown'} {location.distance:.2f} m"
        for marker_type, position, text in (
            (Marker.SPHERE, location.nearest_point, ""),
            (Marker.TEXT_VIEW_FACING, location.centroid, caption),
        ):
            marker = Marker(
                header=header,
                ns="sals",
                id=len(markers),
                type=marker_type,
                pose=PoseMessage(position=to_point_message(position)),
                scale=Vector3(x=MARKER_SIZE_METERS, y=MARKER_SIZE_METERS, z=MARKER_SIZE_METERS),
                color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
                lifetime=Duration(sec=1),
                text=text,
            )
            markers.append(marker)
    return MarkerArray(markers=markers)
