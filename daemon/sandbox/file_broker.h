// Lets a sandbox read debug files that its user may not open. The parent opens them on request.
#pragma once

#include <string>

#include "base/file.h"

namespace forerun {

// In the child. Routes open_through_broker() over `channel`, which must stay open.
void connect_file_broker(const FileDescriptor& channel);

// In the parent. `path` is untrusted, so it grants only executables, libraries and object files,
// and reads nothing of them but the ELF header. Returns whether the response was sent.
bool answer_open_request(const FileDescriptor& channel, const std::string& path);

}  // namespace forerun
