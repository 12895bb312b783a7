# Compiles the BPF programs and embeds each in a header, whatever compiler builds the rest.
find_program(BPF_CLANG NAMES clang-22 clang-19 clang REQUIRED)
find_program(BPF_STRIP NAMES llvm-strip-22 llvm-strip-19 llvm-strip REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

file(STRINGS compile_flags.txt flags)
if(CMAKE_COMPILE_WARNING_AS_ERROR)
  list(APPEND flags -Werror)
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile_flags.txt)

foreach(source sampler.bpf.c heap/heap.bpf.c)
  get_filename_component(name ${source} NAME_WE)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/${name}.skeleton.h)
  add_custom_command(
    OUTPUT ${skeleton}
    COMMAND ${BPF_CLANG} ${flags} -I${PROJECT_SOURCE_DIR} -MD -MF ${object}.d -MT ${skeleton}
            -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=. -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    COMMAND ${BPF_STRIP} --strip-debug ${object}
    COMMAND ${BPFTOOL} gen skeleton ${object} name ${name}_bpf > ${skeleton}
    DEPENDS ${source} compile_flags.txt
    DEPFILE ${object}.d
    BYPRODUCTS ${object}
    COMMENT "Building the BPF program ${name}")
  list(APPEND skeletons ${skeleton})
endforeach()

add_library(forerun_bpf INTERFACE ${skeletons})
target_include_directories(forerun_bpf SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(forerun_bpf INTERFACE PkgConfig::libbpf)
