#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include <optional>
#include <string>

#include "base/bytes.h"
#include "base/handle.h"
#include "daemon/import/input_stream.h"

namespace forerun::perf {

struct Record {
  uint32_t type = 0;
  uint16_t misc = 0;
  Bytes body;
};

// Takes the next record off `bytes`, if all of it is there.
std::optional<Record> take_record(Bytes& bytes);

// The records of perf.data, with compressed ones replaced by their contents.
class RecordStream {
 public:
  // Reads up to position `end`, or to the end of the input.
  RecordStream(InputStream& input, std::optional<uint64_t> end) : input_(input), end_(end) {}

  // The record lasts until the next call.
  std::optional<Record> next();
  bool is_cut_short() const { return is_cut_short_; }

 private:
  std::optional<Record> next_stored();
  void decompress_more();

  InputStream& input_;
  std::optional<uint64_t> end_;
  uint64_t unskipped_ = 0;  // The last stored record, and anything attached to it.
  bool is_cut_short_ = false;

  // All compressed records are pieces of one stream, and records straddle them.
  Handle<ZSTD_DStream, ZSTD_freeDStream> decompressor_;
  ZSTD_inBuffer compressed_{};
  bool has_more_output_ = false;
  std::string buffer_;
  Bytes decompressed_;  // The unread part of `buffer_`.
};

}  // namespace forerun::perf
