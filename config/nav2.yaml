# Nav2 parameters that use the terrain map. Merge them into your robot's Nav2 parameter file; see docs/nav2.md.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_footprint
      rolling_window: true
      width: 8
      height: 8
      resolution: 0.04  # at most map_resolution: the static layer samples, so coarser cells can skip a post
      update_frequency: 20.0  # above the depth rate, since the controller may wait until a new map is applied
      track_unknown_space: true
      trinary_costmap: false  # keeps the costs of the gaits and of unknown classes
      lethal_cost_threshold: 100  # 50 also forbids level ground of unknown class
      plugins: [terrain_layer, inflation_layer]  # terrain_layer overwrites the layers before it
      terrain_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /sals/ground/costmap
        map_subscribe_transient_local: true
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.55
        cost_scaling_factor: 3.0

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [static_layer, terrain_obstacle_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
      terrain_obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -1000.0  # every point is lethal, at any height in the global frame
        max_obstacle_height: 1000.0
        observation_sources: terrain
        terrain:
          topic: /sals/ground/obstacles
          data_type: PointCloud2
          sensor_frame: base_footprint  # ranges start here; the cloud's own frame is the odometry's
          marking: true
          clearing: false  # the points are cells, not the ends of rays
          min_obstacle_height: -1000.0
          max_obstacle_height: 1000.0
          obstacle_max_range: 4.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.55
        cost_scaling_factor: 3.0

collision_monitor:
  ros__parameters:
    base_frame_id: base_footprint
    odom_frame_id: odom
    source_timeout: 0.9  # the robot stops when the cloud is older
    polygons: [terrain_stop]
    terrain_stop:
      type: polygon
      points: "[[0.6, 0.35], [0.6, -0.35], [0.0, -0.35], [0.0, 0.35]]"  # your robot's front and stopping distance
      action_type: stop
      min_points: 1  # a post can be a single cell
    observation_sources: [terrain]
    terrain:
      type: pointcloud
      topic: /sals/ground/obstacles
      min_height: -5.0
      max_height: 5.0
