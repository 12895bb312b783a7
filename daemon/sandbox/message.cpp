#include "daemon/sandbox/message.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace forerun {
namespace {

using Clock = std::chrono::steady_clock;

struct Header {
  MessageKind kind;
  uint32_t size;
};

struct alignas(cmsghdr) DescriptorSpace {
  char bytes[CMSG_SPACE(sizeof(int))];
};

bool wait_for_bytes(const FileDescriptor& socket, Clock::time_point deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  pollfd readable{socket.get(), POLLIN};
  return TEMP_FAILURE_RETRY(poll(&readable, 1, std::max<int64_t>(left.count(), 0))) > 0;
}

// Descriptors are taken only if there is a `file` for one; the kernel closes any others.
bool receive_exactly(const FileDescriptor& socket, std::span<char> bytes, FileDescriptor* file,
                     std::optional<Clock::time_point> deadline) {
  while (!bytes.empty()) {
    iovec part{bytes.data(), bytes.size()};
    DescriptorSpace space{};
    msghdr message{.msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = &space,
                   .msg_controllen = file != nullptr ? CMSG_LEN(sizeof(int)) : 0};
    const ssize_t count = TEMP_FAILURE_RETRY(
        recvmsg(socket.get(), &message, MSG_CMSG_CLOEXEC | (deadline ? MSG_DONTWAIT : 0)));
    if (count < 0 && errno == EAGAIN && deadline && wait_for_bytes(socket, *deadline)) continue;
    if (count <= 0) return false;
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message); rights != nullptr && file != nullptr) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
      *file = FileDescriptor(fd);
    }
    bytes = bytes.subspan(count);
  }
  return true;
}

}  // namespace

bool send_message(const FileDescriptor& socket, MessageKind kind, std::string_view body,
                  const FileDescriptor& file) {
  if (body.size() > UINT32_MAX) return false;
  Header header{kind, static_cast<uint32_t>(body.size())};
  iovec parts[] = {{&header, sizeof header}, {const_cast<char*>(body.data()), body.size()}};
  msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  DescriptorSpace space{};
  if (const int fd = file.get(); file) {
    message.msg_control = &space;
    message.msg_controllen = sizeof space;
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    ssize_t count = TEMP_FAILURE_RETRY(sendmsg(socket.get(), &message, MSG_NOSIGNAL));
    if (count < 0) return false;
    message.msg_controllen = 0;
    for (iovec& part : parts) {
      const size_t sent = std::min<size_t>(count, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + sent, part.iov_len - sent};
      count -= static_cast<ssize_t>(sent);
    }
  }
  return true;
}

std::optional<Message> receive_message(const FileDescriptor& socket, uint64_t max_bytes,
                                       std::optional<Clock::time_point> deadline) {
  Header header{};
  Message message;
  if (!receive_exactly(socket, {reinterpret_cast<char*>(&header), sizeof header}, &message.file,
                       deadline) ||
      header.size > max_bytes) {
    return std::nullopt;
  }
  message.kind = header.kind;
  message.body.resize(header.size);
  if (!receive_exactly(socket, message.body, nullptr, deadline)) return std::nullopt;
  return message;
}

}  // namespace forerun
