cmake_minimum_required(VERSION 3.21...4.0)
project(streameval LANGUAGES CXX)

# It is off for users, since a newer compiler's new warning should not stop an installation.
option(STREAMEVAL_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS streameval/core/*.cpp)
nanobind_add_module(_streameval_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_streameval_core PRIVATE streameval/core)
target_include_directories(_streameval_core SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
find_package(Threads REQUIRED)
target_link_libraries(_streameval_core PRIVATE Threads::Threads)

# Results must be the same on every processor, so no multiplication may fuse with an addition.
# Nothing reads the floating-point flags or errno, and saying so lets loops be vectorised.
if(MSVC)
  target_compile_options(_streameval_core PRIVATE /fp:precise /W3
    $<$<BOOL:${STREAMEVAL_WERROR}>:/WX>)
else()
  target_compile_options(_streameval_core PRIVATE
    -ffp-contract=off -fno-trapping-math -fno-math-errno -Wall -Wextra -Wshadow -Wconversion
    $<$<BOOL:${STREAMEVAL_WERROR}>:-Werror>)
endif()

install(TARGETS _streameval_core LIBRARY DESTINATION .)
