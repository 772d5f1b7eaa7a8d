cmake_minimum_required(VERSION 3.21)
project(sals_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(sensor_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES builtin_interfaces geometry_msgs sensor_msgs std_msgs)

# The ROS wheels export include directories that they do not ship, which CMake treats as an error.
get_directory_property(imported IMPORTED_TARGETS)
foreach(target IN LISTS imported)
  get_target_property(directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
  foreach(directory IN LISTS directories)
    if(IS_ABSOLUTE "${directory}" AND NOT EXISTS "${directory}")
      list(REMOVE_ITEM directories "${directory}")
      set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${directories}")
    endif()
  endforeach()
endforeach()

# Kilted exports NumPy's include directory, which CMake refuses when it lies in a .venv inside the checkout.
set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")

file(GLOB programs CONFIGURE_DEPENDS scripts/*)
install(PROGRAMS ${programs} DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(FILES plugin.xml DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# Under pip, setuptools packs the Python sources itself. These rules follow ament_package(), because from Lyrical on
# that call installs rosidl's empty __init__.py, and the last rule wins.
if(NOT SALS_PIP_BUILD)
  # ament_python_install_package would collide with the target that rosidl made for the messages.
  file(GLOB packages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" sals_ros/*/__init__.py)
  list(TRANSFORM packages REPLACE "/__init__.py" "")
  list(REMOVE_ITEM packages sals_ros/msg sals_ros/srv)
  file(GLOB modules CONFIGURE_DEPENDS sals_ros/*.py sals_ros/py.typed)
  install(DIRECTORY ${packages} config DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY msg/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}/definitions")
  install(FILES ${modules} DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}")
endif()
