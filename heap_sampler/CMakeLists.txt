# The library that is preloaded into other programs. It is C, so that it brings no C++ runtime.
add_library(forerun_heap MODULE c_functions.c cxx_operators.c next_allocator.c sampling.c
            sanitizer_options.c)
set_target_properties(forerun_heap PROPERTIES C_VISIBILITY_PRESET hidden UNITY_BUILD OFF
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(forerun_heap PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(forerun_heap PRIVATE _GNU_SOURCE)
# Its speed is the target's, whatever the build type. std::bad_alloc passes through its frames.
# Sanitizers walk them by frame pointer.
target_compile_options(forerun_heap PRIVATE -O2 -fno-builtin -fexceptions -fno-sanitize=all
                       -fno-omit-frame-pointer)
target_link_options(forerun_heap PRIVATE -fno-sanitize=all LINKER:-z,now LINKER:-z,nodelete)
target_link_libraries(forerun_heap PRIVATE m)
set(CMAKE_STRIP "") # llvm-strip would remove the notes that say where the probes are.
install(TARGETS forerun_heap LIBRARY DESTINATION lib/forerun)
# ASan's shared runtime requires "libasan.so" in the name of the first library. `record` preloads
# this alias first, which works whatever ASAN_OPTIONS a script or the program sets.
set(alias ${PROJECT_BINARY_DIR}/libforerun_heap.before.libasan.so)
file(CREATE_LINK libforerun_heap.so ${alias} SYMBOLIC)
install(FILES ${alias} DESTINATION lib/forerun)
add_dependencies(forerun forerun_heap)
