// Whole messages over a Unix stream socket, each with a descriptor or without.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"

namespace forerun {

enum class MessageKind : uint32_t { kRequest, kAnswer, kFailure, kOpenRequest };

struct Message {
  MessageKind kind{};
  std::string body;
  FileDescriptor file;
};

// Returns false if the other end has closed.
bool send_message(const FileDescriptor& socket, MessageKind kind, std::string_view body,
                  const FileDescriptor& file = {});

// Returns nothing if the other end has closed, is too late, or sends too much.
std::optional<Message> receive_message(
    const FileDescriptor& socket, uint64_t max_bytes,
    std::optional<std::chrono::steady_clock::time_point> deadline);

}  // namespace forerun
