#include "daemon/import/input_stream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/overwrite_guard.h"
#include "base/text.h"

namespace forerun {
namespace {

constexpr size_t kReadAheadBytes = 1 << 16;

}  // namespace

InputStream::InputStream(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      fd_(path == "-" ? FileDescriptor(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0))
                      : open_for_reading(path)) {
  register_input(fd_.get(), name_);
}

std::string_view InputStream::peek(size_t count) {
  if (end_ - begin_ < count && !has_ended_) {
    if (buffer_.size() < count + kReadAheadBytes) buffer_.resize(count + kReadAheadBytes);
    if (begin_ + count > buffer_.size()) {
      std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
      end_ -= std::exchange(begin_, 0);
    }
    while (end_ - begin_ < count && !has_ended_) {
      const ssize_t got =
          TEMP_FAILURE_RETRY(read(fd_.get(), buffer_.data() + end_, buffer_.size() - end_));
      if (got < 0) fail_errno("cannot read {}", name_);
      has_ended_ = got == 0;
      end_ += got;
    }
  }
  return {buffer_.data() + begin_, std::min(count, end_ - begin_)};
}

bool InputStream::skip(uint64_t count) {
  while (count > 0) {
    const size_t step = peek(std::min<uint64_t>(count, kReadAheadBytes)).size();
    if (step == 0) return false;
    begin_ += step;
    position_ += step;
    count -= step;
  }
  return true;
}

std::optional<std::string> InputStream::read_at(uint64_t offset, uint64_t size) const {
  struct stat status{};
  if (fstat(fd_.get(), &status) != 0 || std::cmp_greater(size, status.st_size)) return std::nullopt;
  std::string bytes(size, '\0');
  if (std::cmp_not_equal(pread(fd_.get(), bytes.data(), size, offset), size)) return std::nullopt;
  return bytes;
}

void InputStream::expect_text(std::string_view advice) {
  const std::string_view start = peek(4096);
  if (start.starts_with("PERFILE2")) fail("{} is a perf.data file; pass it with --perfdata", name_);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) {
    fail("{} is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`", name_);
  }
  if (start.contains('\0')) fail("{} is not text; {}", name_, advice);
  if (trim_back(start).contains('\r') && !start.contains('\n')) {
    fail(R"({} ends its lines with carriage returns; convert it with `tr '\r' '\n'`)", name_);
  }
  if (start.starts_with(kByteOrderMark)) skip(kByteOrderMark.size());
}

std::string InputStream::read_rest(uint64_t most_bytes) {
  std::string rest;
  for (std::string_view piece; !(piece = peek(kReadAheadBytes)).empty(); skip(piece.size())) {
    if (piece.size() > most_bytes - rest.size()) {
      fail("{} is larger than the limit of {} MiB", name_, most_bytes >> 20);
    }
    rest += piece;
  }
  return rest;
}

}  // namespace forerun
