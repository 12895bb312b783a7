// The numbers of LLVM's extensible binary form of a sample profile.
#pragma once

#include <cstdint>

namespace forerun::extbinary {

inline constexpr uint64_t kMagic = 0x5350524f46343204;  // "SPROF42", then the format's number.
inline constexpr uint64_t kVersion = 103;

enum class SectionType : uint64_t {
  kSummary = 1,
  kNames = 2,
  kSymbols = 3,
  kOffsets = 4,
  kMetadata = 5,
  kContexts = 6,
  kProfiles = 32,
};

// The low half of a section's flags is common to all types; the high half depends on the type.
inline constexpr uint64_t kCompressed = 1;
inline constexpr uint64_t kSummaryFullContext = 2ULL << 32;
inline constexpr uint64_t kSummaryFlowSensitive = 4ULL << 32;
inline constexpr uint64_t kSummaryPreinlined = 16ULL << 32;
inline constexpr uint64_t kSummaryVtables = 32ULL << 32;
inline constexpr uint64_t kNamesMd5 = 1ULL << 32;
inline constexpr uint64_t kNamesFixedWidthMd5 = 3ULL << 32;
inline constexpr uint64_t kNamesUniqueSuffix = 4ULL << 32;
inline constexpr uint64_t kOffsetsOrdered = 1ULL << 32;
inline constexpr uint64_t kMetadataChecksums = 1ULL << 32;
inline constexpr uint64_t kMetadataAttributes = 2ULL << 32;

}  // namespace forerun::extbinary
