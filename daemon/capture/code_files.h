#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/hash_map.h"
#include "bpf/records.h"
#include "daemon/capture/code_file.h"
#include "daemon/capture/code_reader.h"
#include "unwind/sample.h"

namespace forerun {

// The files that samples refer to. Files with one build id are one binary, but each keeps its own
// code, since a build id can be forged.
class CodeFiles {
 public:
  explicit CodeFiles(const SandboxLimits& parser_limits = {}) : reader_(parser_limits) {}

  // Takes a new file, or one that was closed. One that cannot be parsed is refused, which is a
  // problem only if `is_binary_expected`.
  void add(uint32_t file_id, FileDescriptor fd, const std::string& path,
           bool is_binary_expected = true);
  // Gives the file up for good, and notes why.
  void refuse(uint32_t file_id, std::string problem);
  // Its addresses still resolve afterwards.
  void close(uint32_t file_id);
  void remove(uint32_t file_id);

  // Null if the file could not be opened.
  const CodeFile* find(uint32_t file_id) const;
  CodeAddress resolve(code_location location) const;
  bool is_refused(uint32_t file_id) const { return refused_.contains(file_id); }

  // Returns `question(reader, file)`, or nothing if the file is closed or refused, as it is from
  // then on if the question fails.
  template <typename Question>
  auto read(uint32_t file_id, const Question& question)
      -> std::optional<std::invoke_result_t<Question, CodeReader&, CodeReader::File>> {
    const CodeFile* file = find(file_id);
    if (file == nullptr || !file->fd() || is_refused(file_id)) return std::nullopt;
    try {
      if (!file->is_unchanged()) fail("it was overwritten");
      return question(reader_, CodeReader::File{file_id, file->fd()});
    } catch (const Error& error) {
      refuse_as_unreadable(file_id, file->path(), error);
      return std::nullopt;
    }
  }
  CodeReader& reader() { return reader_; }
  const CodeReader& reader() const { return reader_; }

  size_t binary_count() const { return binaries_.size(); }
  // One of the binary's files, preferably an open one.
  const CodeFile& file_of(BinaryId binary) const { return *binaries_[index_of(binary)]; }
  // Null if there is no such binary.
  const CodeFile* file_of(const std::string& build_id) const;
  // Drops the binaries whose files were all removed. No earlier BinaryId stays valid.
  void renumber_binaries();

  // Why files were refused, since the last call.
  std::vector<std::string> take_problems() { return std::exchange(problems_, {}); }

 private:
  struct Entry {
    std::shared_ptr<CodeFile> file;
    BinaryId binary = kNoBinary;
  };

  void join_binary(Entry& entry);
  void refuse_as_unreadable(uint32_t file_id, const std::string& path, const Error& error);

  CodeReader reader_;
  HashMap<uint32_t, Entry> files_;
  HashSet<uint32_t> refused_;
  HashMap<std::string, BinaryId> binary_ids_;
  std::vector<std::shared_ptr<const CodeFile>> binaries_;
  std::vector<std::string> problems_;
};

}  // namespace forerun
