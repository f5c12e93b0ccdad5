# Builds the example against an installed Halved:
#
#     cmake -S examples -B build/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/examples
cmake_minimum_required(VERSION 3.13)
project(hvd_examples C)

find_package(hvd 1 REQUIRED)

add_executable(average average.c)
target_link_libraries(average PRIVATE hvd::hvd)

add_executable(average_static average.c)
target_link_libraries(average_static PRIVATE hvd::static)
