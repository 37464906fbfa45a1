# espalier::models: TRELLIS.2's networks and pipelines. It is apart from the core library, which needs
# none of these dependencies.
include(${PROJECT_SOURCE_DIR}/cmake/ModelLibraries.cmake)
find_package(glm REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# The configurations that `Pipeline::seeded` knows by name are built in, as rows of {name, text}.
set(configs ${PROJECT_SOURCE_DIR}/examples/trellis/configs)
file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${configs} ${configs}/*.json)
set(rows "")
foreach(name IN LISTS names)
  file(READ ${configs}/${name} text)
  string(APPEND rows "{\"${name}\", R\"json(${text})json\"sv},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs}/${name})
endforeach()
file(CONFIGURE OUTPUT trellis_configs.inc CONTENT "${rows}" @ONLY)

file(GLOB networks CONFIGURE_DEPENDS *.cpp)
file(GLOB loops CONFIGURE_DEPENDS files/*.cpp mesh/*.cpp picture/*.cpp)
add_library(espalier_models ${networks} ${loops})
add_library(espalier::models ALIAS espalier_models)
espalier_library(espalier_models)
set_target_properties(espalier_models PROPERTIES EXPORT_NAME models INSTALL_RPATH $ORIGIN)
target_compile_options(espalier_models PRIVATE -O2)
# The networks' code only builds expressions, so optimising it would cost time and gain none. These
# flags are on the unit that CMake generates for that folder.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/espalier_models.dir/Unity/unity_trellis_cxx.cxx
                            PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(espalier_models PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(espalier_models PUBLIC espalier::espalier
  PRIVATE meshoptimizer::meshoptimizer PkgConfig::espalier_model_files
          $<BUILD_INTERFACE:espalier_internals> $<BUILD_INTERFACE:glm::glm>
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
