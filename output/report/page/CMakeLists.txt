# Joins the report's page and the library that lays out its flame graphs into one C++ string.
find_file(D3_HIERARCHY d3-hierarchy.min.js PATHS /usr/share/nodejs/d3-hierarchy/dist REQUIRED)

function(append_files variable)
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(APPEND ${variable} "${text}\n")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
endfunction()

append_files(LIBRARY ${D3_HIERARCHY})
append_files(NOTICE d3-notice.txt)
append_files(STYLE page.css)
append_files(SCRIPT elements.js call_tree.js flame_graph.js listing.js tables.js page.js)
append_files(PAGE page.html)
string(CONFIGURE "${PAGE}" PAGE @ONLY)
file(CONFIGURE OUTPUT page_template.cpp @ONLY CONTENT [[
#include <string_view>
namespace forerun {
static constexpr char kText[] = R"forerun(@PAGE@)forerun";
extern const std::string_view kPageTemplate(kText, sizeof kText - 1);
}
]])
add_library(forerun_page STATIC ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
