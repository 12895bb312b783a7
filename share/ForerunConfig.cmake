# forerun_optimize(TARGET... [PROFILE FILE] [HEAP_PROFILE FILE] [NO_LTO])
#
# Builds the targets so that forerun can profile them, and optimises them with the profiles given.
# An empty FILE counts as none. docs/building.md explains the flags.

cmake_policy(VERSION 4.4)

function(forerun_optimize)
  cmake_parse_arguments(arg NO_LTO "PROFILE;HEAP_PROFILE" "" ${ARGN})
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "forerun_optimize needs at least one target.")
  endif()
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_LOADED AND NOT CMAKE_${language}_COMPILER_ID STREQUAL "Clang")
      message(FATAL_ERROR "forerun's profiles are for clang. Set CMAKE_${language}_COMPILER.")
    endif()
  endforeach()
  if(arg_HEAP_PROFILE AND NOT arg_PROFILE)
    message(FATAL_ERROR "HEAP_PROFILE needs PROFILE too: without it, clang drops the probes.")
  endif()

  # A static function's name in a profile includes a hash of its file's path.
  set(compile -g -fpseudo-probe-for-profiling "-fmacro-prefix-map=${CMAKE_SOURCE_DIR}/="
              "-fmacro-prefix-map=${CMAKE_BINARY_DIR}/=")
  set(link "")
  set(lto_link "")
  set(profiles "")
  if(arg_PROFILE)
    cmake_path(ABSOLUTE_PATH arg_PROFILE OUTPUT_VARIABLE profile)
    list(APPEND profiles "${profile}")
    list(APPEND compile "-fprofile-sample-use=${profile}")
    list(APPEND link "-fprofile-sample-use=${profile}")  # LTO reads it again.
  endif()
  if(arg_HEAP_PROFILE)
    cmake_path(ABSOLUTE_PATH arg_HEAP_PROFILE OUTPUT_VARIABLE profile)
    list(APPEND profiles "${profile}")
    list(APPEND compile "-fmemory-profile-use=${profile}")
    if(arg_NO_LTO)
      list(APPEND compile "SHELL:-mllvm -optimize-hot-cold-new")
    else()
      list(APPEND compile -flto=thin)
      set(lto_link -flto=thin -fuse-ld=lld -Wl,-mllvm,-enable-memprof-context-disambiguation
                   -Wl,-mllvm,-supports-hot-cold-new -Wl,-mllvm,-optimize-hot-cold-new)
    endif()
  endif()

  foreach(target IN LISTS arg_UNPARSED_ARGUMENTS)
    target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:${compile}>")
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(STATIC|OBJECT)_LIBRARY$")
      target_link_options(${target} INTERFACE ${lto_link})
    else()
      target_link_options(${target} PRIVATE -Wl,--build-id ${link} ${lto_link})
    endif()
    if(profiles)
      _forerun_rebuild_on_change(${target} "${profiles}")
    endif()
  endforeach()
endfunction()

# Every source includes a header that holds the profiles' hashes. Unlike a dependency on the files,
# this notices a profile that arrives with an old date, and so do compiler caches.
function(_forerun_rebuild_on_change target profiles)
  set(header "${CMAKE_CURRENT_BINARY_DIR}/forerun/${target}.h")
  add_custom_target(
    ${target}_forerun_profiles
    COMMAND ${CMAKE_COMMAND} "-DPROFILES=${profiles}" "-DHEADER=${header}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ForerunHashProfiles.cmake"
    BYPRODUCTS "${header}"
    COMMENT "Checking the profiles of ${target}"
    VERBATIM)
  add_dependencies(${target} ${target}_forerun_profiles)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C,CXX>:-include${header}>")
endfunction()
