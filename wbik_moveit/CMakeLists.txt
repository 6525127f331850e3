cmake_minimum_required(VERSION 3.16)
project(wbik_moveit CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-Wall -Wextra -Wpedantic)

find_package(ament_cmake REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
find_package(moveit_core QUIET)

# The worker process and the queries to it. They need no MoveIt.
add_library(wbik_solver STATIC src/json.cpp src/solver.cpp src/worker.cpp)
set_target_properties(wbik_solver PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(wbik_solver PUBLIC src)
target_link_libraries(wbik_solver PUBLIC Threads::Threads)

if(moveit_core_FOUND)
  find_package(pluginlib REQUIRED)
  find_package(rclcpp REQUIRED)
  add_library(wbik_kinematics_plugin SHARED src/description.cpp src/kinematics_plugin.cpp)
  target_compile_definitions(wbik_kinematics_plugin PRIVATE WBIK_PYTHON="${Python3_EXECUTABLE}")
  target_link_libraries(wbik_kinematics_plugin PRIVATE wbik_solver moveit_core::moveit_kinematics_base
    moveit_core::moveit_robot_model moveit_core::moveit_robot_state pluginlib::pluginlib rclcpp::rclcpp)
  install(TARGETS wbik_kinematics_plugin DESTINATION lib)
  pluginlib_export_plugin_description_file(moveit_core plugin.xml)
else()
  message(STATUS "moveit_core was not found, so the kinematics plugin is not built")
endif()

# The programs through which wbik_tests and the benchmark make queries.
if(BUILD_TESTING)
  add_executable(solver_driver test/driver.cpp test/solver_backend.cpp)
  target_link_libraries(solver_driver PRIVATE wbik_solver)
  install(TARGETS solver_driver DESTINATION lib/${PROJECT_NAME})
  find_package(moveit_ros_planning QUIET)
  if(moveit_ros_planning_FOUND)
    add_executable(moveit_driver test/driver.cpp test/moveit_backend.cpp)
    target_link_libraries(moveit_driver PRIVATE wbik_solver moveit_ros_planning::moveit_robot_model_loader)
    install(TARGETS moveit_driver DESTINATION lib/${PROJECT_NAME})
  endif()
endif()

ament_package()
