#include "daemon/import/record_stream.h"

#include <cstring>

#include "base/error.h"

namespace forerun::perf {
namespace {

// Record types that the perf tool adds to the kernel's.
constexpr uint32_t kTracingData = 66;
constexpr uint32_t kAuxiliaryTrace = 71;
constexpr uint32_t kCompressed = 81;
constexpr uint32_t kCompressedWithSize = 83;

constexpr size_t kLongestRecord = UINT16_MAX;
constexpr size_t kBufferBytes = 4 * kLongestRecord;

// Two kinds of record are followed by data that their size leaves out.
uint64_t attached_bytes(const Record& record) {
  ByteReader reader(record.body, "a record");
  if (record.type == kTracingData) return reader.fixed<uint32_t>();
  return record.type == kAuxiliaryTrace ? reader.fixed<uint64_t>() : 0;
}

}  // namespace

std::optional<Record> take_record(Bytes& bytes) {
  perf_event_header header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.size < sizeof header) fail("a record claims a size of {} bytes", header.size);
  if (bytes.size() < header.size) return std::nullopt;
  const Bytes body = bytes.first(header.size).subspan(sizeof header);
  bytes = bytes.subspan(header.size);
  return Record{header.type, header.misc, body};
}

std::optional<Record> RecordStream::next() {
  while (true) {
    if (auto record = take_record(decompressed_)) return record;
    if (has_more_output_) {
      decompress_more();
      continue;
    }
    const std::optional<Record> record = next_stored();
    if (!record || (record->type != kCompressed && record->type != kCompressedWithSize)) {
      return record;
    }
    ByteReader reader(record->body, "a compressed record");
    const Bytes piece =
        reader.bytes(record->type == kCompressed ? reader.remaining() : reader.fixed<uint64_t>());
    compressed_ = {piece.data(), piece.size(), 0};
    has_more_output_ = true;
  }
}

std::optional<Record> RecordStream::next_stored() {
  is_cut_short_ |= !input_.skip(std::exchange(unskipped_, 0));
  if (end_ && input_.position() >= *end_) return std::nullopt;
  Bytes bytes = as_bytes(input_.peek(kLongestRecord));
  const std::optional<Record> record = take_record(bytes);
  if (record) {
    unskipped_ = sizeof(perf_event_header) + record->body.size() + attached_bytes(*record);
  } else {
    is_cut_short_ |= end_ || !bytes.empty();
  }
  return record;
}

void RecordStream::decompress_more() {
  if (!decompressor_) {
    decompressor_.reset(ZSTD_createDStream());
    buffer_.resize(kBufferBytes);
  }
  if (!decompressed_.empty()) {
    std::memmove(buffer_.data(), decompressed_.data(), decompressed_.size());
  }
  ZSTD_outBuffer output{buffer_.data(), buffer_.size(), decompressed_.size()};
  const size_t status = ZSTD_decompressStream(decompressor_.get(), &output, &compressed_);
  if (ZSTD_isError(status)) fail("a compressed record is damaged: {}", ZSTD_getErrorName(status));
  has_more_output_ = compressed_.pos < compressed_.size || output.pos == output.size;
  decompressed_ = as_bytes(buffer_).first(output.pos);
}

}  // namespace forerun::perf
