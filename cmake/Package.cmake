# Installs the library with its CMake package, and describes the archive that CPack makes of that.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/espalier)

install(TARGETS espalier EXPORT espalier INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/espalier TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/espalier)
install(EXPORT espalier NAMESPACE espalier:: FILE espalier-targets.cmake DESTINATION ${package_dir})

if(TARGET espalier_models)
  # Optional, so that the core library can be installed after building it alone.
  install(TARGETS espalier_models EXPORT espalier-models OPTIONAL)
  install(EXPORT espalier-models NAMESPACE espalier:: FILE espalier-models-targets.cmake
          DESTINATION ${package_dir})
  install(FILES cmake/ModelLibraries.cmake DESTINATION ${package_dir})
endif()

get_target_property(library_type espalier TYPE)
set(openmp_name ${OpenMP_CXX_LIB_NAMES})
list(FILTER openmp_name INCLUDE REGEX omp)
get_filename_component(openmp_dir "${OpenMP_${openmp_name}_LIBRARY}" DIRECTORY)
configure_file(cmake/espalier-core.cmake.in package/espalier-core.cmake @ONLY)
configure_file(cmake/espalier-config.cmake package/espalier-config.cmake COPYONLY)
write_basic_package_version_file(package/espalier-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
