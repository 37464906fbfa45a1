# Most of a source's compilation is spent on headers and templates that its neighbours share.
include_guard(GLOBAL)

option(ESPALIER_UNITY "Compile each folder's sources as one" OFF)

# Compiles the target's sources a folder at a time. So only names in one folder can clash, and a new
# file moves no other into new company.
function(espalier_unity target)
  if(NOT ESPALIER_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} ABSOLUTE)
    get_filename_component(folder ${folder} DIRECTORY)
    get_filename_component(folder ${folder} NAME)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
