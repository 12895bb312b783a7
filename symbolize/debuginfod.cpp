#include "symbolize/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <cstdlib>
#include <memory>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"

namespace forerun {
namespace {

// Loaded on first use, to keep its thirty libraries of HTTP and TLS out of the root daemon.
template <typename Function>
Function* client_function(const char* name) {
  static void* const library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
  void* const function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail("cannot use DEBUGINFOD_URLS: install " DEBUGINFOD_SONAME);
  return reinterpret_cast<Function*>(function);
}
#define CLIENT(function) client_function<decltype(function)>(#function)

}  // namespace

bool has_debuginfod_servers() {
  const char* const urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  return urls != nullptr && *urls != '\0';
}

std::filesystem::path fetch_from_debuginfod(const std::string& build_id, BuildPart part) {
  const std::unique_ptr<debuginfod_client, decltype(&debuginfod_end)> client(
      CLIENT(debuginfod_begin)(), CLIENT(debuginfod_end));
  if (!client) fail_errno("cannot start a debuginfod client");
  const bool is_program = part == BuildPart::kProgram;
  const auto find =
      is_program ? CLIENT(debuginfod_find_executable) : CLIENT(debuginfod_find_debuginfo);
  char* path = nullptr;
  const FileDescriptor file(find(client.get(), as_bytes(build_id).data(), 0, &path));
  if (!file) {
    fail("debuginfod gave no {} for build {}: {}", is_program ? "program" : "debug info", build_id,
         file.get() == -ENOENT ? "no server has it" : describe_errno(-file.get()));
  }
  return Handle<char, free>(path).get();
}

}  // namespace forerun
