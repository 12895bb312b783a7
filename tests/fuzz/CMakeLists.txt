# A libFuzzer program per *_fuzzer.cpp. They link only in the build that `./dev fuzz` configures;
# in any other, these targets just give clang-tidy their flags.

# Not all of forerun_daemon, whose command-line code takes long to instrument.
file(GLOB import_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/daemon/import/*.cpp)
set(daemon_sources commands/convert.cpp commands/profile_notes.cpp
    heap/allocator_functions.cpp heap/probe_sites.cpp heap/x86_probes.cpp
    service/settings.cpp capture/perf_event.cpp capture/sampling_plan.cpp
    capture/target_patterns.cpp)
list(TRANSFORM daemon_sources PREPEND ${PROJECT_SOURCE_DIR}/daemon/)
if(NOT FORERUN_FUZZ)
  set(import_sources "")
  set(daemon_sources "")
endif()
add_library(forerun_fuzz_support STATIC EXCLUDE_FROM_ALL
            entry.cpp harness.cpp ${import_sources} ${daemon_sources})
target_link_libraries(forerun_fuzz_support PUBLIC forerun_output)
forerun_unite_by_folder(forerun_fuzz_support)

add_library(forerun_plain_snapshots OBJECT EXCLUDE_FROM_ALL plain_snapshots.cpp)
target_link_libraries(forerun_plain_snapshots PUBLIC forerun_snapshot)
target_link_options(forerun_plain_snapshots INTERFACE
  LINKER:--wrap=ZSTD_compress,--wrap=ZSTD_decompress,--wrap=ZSTD_getFrameContentSize
  LINKER:--wrap=XXH3_64bits)

add_executable(make_seed EXCLUDE_FROM_ALL make_seed.cpp ../profgen/perf_files.cpp)
target_link_libraries(make_seed PRIVATE forerun_fuzz_support forerun_plain_snapshots)
add_custom_target(fuzzers DEPENDS make_seed)

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source ${fuzzer_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE forerun_fuzz_support)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
target_link_libraries(snapshot_fuzzer PRIVATE forerun_plain_snapshots)
