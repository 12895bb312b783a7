# Writes the hashes of PROFILES to HEADER, which keeps its date unless they changed.
set(hashes "")
foreach(profile IN LISTS PROFILES)
  if(NOT EXISTS "${profile}")
    message(FATAL_ERROR "The profile ${profile} does not exist.")
  endif()
  file(SHA256 "${profile}" hash)
  string(APPEND hashes ${hash})
endforeach()
file(CONFIGURE OUTPUT "${HEADER}" CONTENT [[
#pragma clang system_header
_Static_assert(1, "@hashes@");
]] @ONLY)
