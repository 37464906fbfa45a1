# pip runs this. It needs none of PyTorch's headers, so one build serves every version of PyTorch.
cmake_minimum_required(VERSION 3.22)
project(espalier_torch LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_path(DLPACK_DIR dlpack/dlpack.h REQUIRED DOC "Where DLPack's header is: libdlpack-dev")

# CMAKE_PREFIX_PATH may name an installed Espalier. Otherwise this checkout's is built too.
find_package(espalier QUIET)
if(NOT espalier_FOUND)
  add_subdirectory(../.. espalier EXCLUDE_FROM_ALL)
endif()

pybind11_add_module(_native NO_EXTRAS native.cpp)
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
# The block's loops are in kernels that are compiled at run time, so there is little to optimise.
target_compile_options(_native PRIVATE -O1)
target_include_directories(_native SYSTEM PRIVATE ${DLPACK_DIR})
target_link_libraries(_native PRIVATE espalier::espalier)
install(TARGETS _native DESTINATION espalier_torch)
