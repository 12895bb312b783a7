#include "daemon/sandbox/sandbox.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.h"
#include "daemon/process_usage.h"
#include "daemon/sandbox/file_broker.h"
#include "daemon/sandbox/message.h"

namespace forerun {
namespace {

using Clock = std::chrono::steady_clock;

// Sends what `compute` returns or throws. Returns whether it returned.
bool answer(const FileDescriptor& channel, const SandboxLimits& limits, const auto& compute) {
  try {
    compute();
    return true;
  } catch (const std::bad_alloc&) {
    send_message(channel, MessageKind::kFailure,
                 fmt::format("it needs more than {} MB of memory", limits.memory_bytes / 1000000));
  } catch (const std::exception& error) {
    send_message(channel, MessageKind::kFailure, error.what());
  }
  return false;
}

[[noreturn]] void serve(const FileDescriptor& channel, const SandboxLimits& limits,
                        const Sandbox::Handler& handle,
                        const std::function<void()>& prepare) noexcept {
  const bool is_confined = answer(channel, limits, [&] {
    leave_parent(channel.get());
    limit_memory(limits.memory_bytes);
    limit_cpu_time(limits.cpu_time);
    if (prepare) prepare();
    if (limits.uses_file_broker) connect_file_broker(channel);
    drop_privileges(limits);
  });
  // Even a child that failed takes a request, so that its parent gets as far as reading why.
  while (const auto request = receive_message(channel, limits.memory_bytes, std::nullopt)) {
    if (!is_confined) break;
    limit_cpu_time(limits.cpu_time);
    answer(channel, limits, [&] {
      send_message(channel, MessageKind::kAnswer, handle(as_bytes(request->body), request->file));
    });
  }
  _exit(0);  // The parent's objects are not this process's to destroy.
}

}  // namespace

Sandbox::Sandbox(const SandboxLimits& limits, const Handler& handle,
                 const std::function<void()>& prepare)
    : limits_(limits) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    fail_errno("cannot start a sandbox");
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor other_end(ends[1]);
  if (limits.uses_file_broker) {
    // A child that never reads the broker's responses must not block this process.
    const timeval timeout{.tv_sec = 5};
    setsockopt(channel_.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
  }
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start a sandbox");
  if (pid_ == 0) serve(other_end, limits, handle, prepare);
}

Sandbox::~Sandbox() { stop(); }

bool Sandbox::send(std::string_view request, const FileDescriptor& file) {
  deadline_ = Clock::now() + limits_.wall_time;
  if (is_alive() && !send_message(channel_, MessageKind::kRequest, request, file)) stop();
  return is_alive();
}

std::string Sandbox::receive(int cancel_fd) {
  if (!is_alive()) fail("its parser has ended");
  do {
    if (cancel_fd >= 0) wait_for_message(cancel_fd);
    std::optional<Message> reply = receive_message(channel_, limits_.answer_bytes, deadline_);
    if (!reply) break;
    if (reply->kind == MessageKind::kAnswer) return std::move(reply->body);
    if (reply->kind != MessageKind::kOpenRequest || !limits_.uses_file_broker)
      throw Error(reply->body);
    if (!answer_open_request(channel_, reply->body)) break;
  } while (Clock::now() < deadline_);
  const int status = stop();
  const auto seconds = [](std::chrono::duration<double> time) { return time.count(); };
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF)
    fail("it takes more than {:g} s of CPU time", seconds(limits_.cpu_time));
  if (Clock::now() >= deadline_) fail("it takes more than {:g} s", seconds(limits_.wall_time));
  fail("its parser ended: {}", WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "no answer");
}

void Sandbox::wait_for_message(int cancel_fd) {
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
  pollfd events[] = {{cancel_fd, POLLIN}, {channel_.get(), POLLIN}};
  TEMP_FAILURE_RETRY(poll(events, std::size(events), std::max<int64_t>(timeout.count(), 0)));
  if (events[0].revents == 0) return;
  stop();
  throw Cancelled();
}

bool Sandbox::is_done() const {
  pollfd readable{channel_.get(), POLLIN};
  return !is_alive() || poll(&readable, 1, 0) > 0 || Clock::now() >= deadline_;
}

std::chrono::nanoseconds Sandbox::cpu_time() const {
  return is_alive() ? cpu_time_of(pid_) : final_cpu_time_;
}

// Returns the wait status.
int Sandbox::stop() {
  if (!is_alive()) return 0;
  kill(pid_, SIGKILL);
  int status = 0;
  rusage usage{};
  TEMP_FAILURE_RETRY(wait4(pid_, &status, 0, &usage));
  pid_ = -1;
  for (const timeval time : {usage.ru_utime, usage.ru_stime})
    final_cpu_time_ += std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  return status;
}

std::string run_in_sandbox(const SandboxLimits& limits, const FileDescriptor& file,
                           const std::function<std::string(const FileDescriptor&)>& parse) {
  Sandbox sandbox(limits, [&](Bytes, const FileDescriptor& passed) { return parse(passed); });
  sandbox.send({}, file);
  return sandbox.receive();
}

}  // namespace forerun
