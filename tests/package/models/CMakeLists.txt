cmake_minimum_required(VERSION 3.22)
project(consumer_of_models CXX)

find_package(espalier 0.2 REQUIRED COMPONENTS models)
add_executable(app library.cpp)
target_link_libraries(app PRIVATE espalier::models)
