# The programs that `./dev sanitize` runs. To be quick enough for CI, each has only some sources
# compiled again, unoptimised. The linker prefers those, and takes the rest from the ordinary build.

# Defines NAME_objects, from the sources that match the patterns.
function(forerun_instrument name sanitizers)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(objects ${name}_objects)
  add_library(${objects} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${objects} PUBLIC forerun_daemon INTERFACE forerun_test_support)
  target_compile_options(${objects} PUBLIC -O0 -g1 -fsanitize=${sanitizers}
                                           -fno-sanitize-recover=all)
  target_compile_definitions(${objects} PUBLIC _GLIBCXX_ASSERTIONS)
  target_link_options(${objects} PUBLIC -fsanitize=${sanitizers} LINKER:-z,muldefs)
  forerun_unite_by_folder(${objects})
endfunction()

# Or clang-tidy would check each source once more for every copy.
set(CMAKE_EXPORT_COMPILE_COMMANDS OFF)

forerun_instrument(address address,undefined,float-cast-overflow
  base/*.cpp unwind/*.cpp symbolize/*.cpp snapshot/*.cpp output/*.cpp
  daemon/import/*.cpp daemon/store/*.cpp
  daemon/service/*_budget.cpp daemon/service/settings.cpp daemon/heap/heap_ledger.cpp
  daemon/heap/probe_sites.cpp daemon/heap/x86_probes.cpp)
# All that runs inside parallel_for.
forerun_instrument(thread thread
  base/parallel.cpp unwind/backward_unwinder.cpp unwind/context_trie.cpp unwind/*_counts.cpp
  symbolize/code_map.cpp symbolize/function_table.cpp symbolize/names.cpp symbolize/source_map.cpp
  symbolize/dwarf/*.cpp snapshot/*.cpp daemon/import/*.cpp daemon/store/snapshot_catalog.cpp)

foreach(name address thread)
  add_executable(${name}_forerun EXCLUDE_FROM_ALL
                 $<TARGET_OBJECTS:${name}_objects> $<TARGET_OBJECTS:forerun>)
  target_link_libraries(${name}_forerun PRIVATE ${name}_objects)
  set_target_properties(${name}_forerun PROPERTIES OUTPUT_NAME forerun
                                                   RUNTIME_OUTPUT_DIRECTORY ${name})
endforeach()

add_executable(address_unit_tests EXCLUDE_FROM_ALL
               $<TARGET_OBJECTS:address_objects> $<TARGET_OBJECTS:unit_tests>)
target_link_libraries(address_unit_tests PRIVATE address_objects GTest::gtest_main)

add_custom_target(sanitized DEPENDS address_forerun thread_forerun address_unit_tests
                                    fleet_tests profgen_tests)
