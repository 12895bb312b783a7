find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(forerun_test_support STATIC ${support_sources})
target_link_libraries(forerun_test_support PUBLIC forerun_daemon GTest::gmock)
target_compile_definitions(forerun_test_support PUBLIC
  FORERUN_BUILD_DIR="${PROJECT_BINARY_DIR}"
  FORERUN_TEST_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
forerun_unite_by_folder(forerun_test_support)
# Optimising tests further would take longer than it saves.
target_compile_options(forerun_test_support PUBLIC -O1)

# One executable per folder, labelled with the folder's name for `ctest -L`.
function(forerun_test_suite name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE forerun_test_support GTest::gtest_main)
  forerun_unite_by_folder(${name}_tests)
  add_dependencies(${name}_tests forerun)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES LABELS ${name} TIMEOUT 300 ${ARGN})
endfunction()

forerun_test_suite(unit)
forerun_test_suite(oracle)
forerun_test_suite(profgen)
forerun_test_suite(fleet)
forerun_test_suite(heap)
forerun_test_suite(report)
add_dependencies(report_tests manual)
# Sampling shares would suffer from a neighbour that takes the CPU.
forerun_test_suite(live RUN_SERIAL TRUE)
forerun_test_suite(matrix RUN_SERIAL TRUE)

add_executable(replay_branch_records tools/replay_branch_records.cpp)
target_link_libraries(replay_branch_records PRIVATE forerun_test_support)
set_target_properties(replay_branch_records PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(profgen_tests replay_branch_records)

# Debian's own Python, which sees the modules that ./dev installs.
function(forerun_python_test label module)
  add_test(NAME ${label}.${module}
           COMMAND /usr/bin/python3 -B -m unittest -v tests.${label}.${module}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${label}.${module} PROPERTIES LABELS ${label} TIMEOUT 600
                       ENVIRONMENT FORERUN=$<TARGET_FILE:forerun>)
endfunction()

forerun_python_test(bench estimator_test)
forerun_python_test(bench scoring_test)
forerun_python_test(daemon heap_test)
forerun_python_test(daemon service_test)
forerun_python_test(daemon survival_test)
forerun_python_test(daemon targets_test)
forerun_python_test(kernels daemon_test)
forerun_python_test(kernels heap_test)
forerun_python_test(kernels mappings_test)
forerun_python_test(kernels record_test)
foreach(kernel 6_1 6_12)
  set(test service_test.ServiceTest.test_linux_${kernel})
  forerun_python_test(kernels ${test})
  set_tests_properties(kernels.${test} PROPERTIES COST 1000 TIMEOUT 1200)  # The longest go first.
endforeach()
forerun_python_test(report page_test)

add_subdirectory(fuzz)
add_subdirectory(sanitize)

# Never built: tests and benchmarks compile these themselves, but clang-tidy needs their flags.
file(GLOB_RECURSE standalone_sources CONFIGURE_DEPENDS
     programs/*.c programs/*.cpp bench/drivers/*.c bench/drivers/*.cpp ../examples/*.cpp)
add_library(forerun_standalone_sources OBJECT EXCLUDE_FROM_ALL ${standalone_sources})
# Some are built with clang 19 and Debian's own C++ library, or beside other projects' sources.
set_target_properties(forerun_standalone_sources PROPERTIES
                      C_STANDARD 17 CXX_STANDARD 20 UNITY_BUILD OFF)
