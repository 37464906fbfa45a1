# find_package(espalier) defines espalier::espalier. With COMPONENTS models, it also defines
# espalier::models, and only then looks for the libraries that those need.
include("${CMAKE_CURRENT_LIST_DIR}/espalier-core.cmake")
if(NOT TARGET espalier::espalier)
  return()
endif()

foreach(_component IN LISTS espalier_FIND_COMPONENTS)
  if(_component STREQUAL "models" AND NOT TARGET espalier::models
     AND EXISTS "${CMAKE_CURRENT_LIST_DIR}/espalier-models-targets.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/ModelLibraries.cmake")
    include("${CMAKE_CURRENT_LIST_DIR}/espalier-models-targets.cmake")
  endif()
  if(TARGET espalier::${_component})
    set(espalier_${_component}_FOUND TRUE)
  elseif(espalier_FIND_REQUIRED_${_component})
    set(espalier_FOUND FALSE)
    set(espalier_NOT_FOUND_MESSAGE
        "it has no component '${_component}'. For models, build it with -DESPALIER_BUILD_MODELS=ON")
  endif()
endforeach()
unset(_component)
