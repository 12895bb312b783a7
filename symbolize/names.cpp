#include "symbolize/names.h"

#include <md5.h>

#include "base/bytes.h"

namespace forerun {
namespace {

// A suffix counts only as the last dotted component. One that ends in a dot takes a number.
std::string_view without(std::string_view name, std::initializer_list<std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    const size_t start = name.rfind(suffix);
    if (start != std::string_view::npos && name.rfind('.') < start + suffix.size()) {
      name = name.substr(0, start);
    }
  }
  return name;
}

}  // namespace

Guid guid_of(std::string_view name) {
  MD5_CTX context;
  MD5Init(&context);
  MD5Update(&context, as_bytes(name).data(), name.size());
  uint8_t digest[MD5_DIGEST_LENGTH];
  MD5Final(digest, &context);
  return ByteReader(digest, "a digest").fixed<Guid>();
}

Name NameTable::intern(std::string_view text) {
  if (const auto known = by_text_.find(text); known != by_text_.end()) return known->second;
  names_.push_back({std::string(text), guid_of(text)});
  return by_text_[names_.back().text] = &names_.back();
}

std::string_view profile_name(std::string_view symbol) {
  return without(symbol, {".llvm.", ".part."});
}

std::string_view source_function_name(std::string_view symbol) {
  return without(symbol, {".cleanup", ".destroy", ".resume", ".cold", ".warm", ".llvm.", ".part.",
                          ".isra.", ".constprop.", ".lto_priv."});
}

}  // namespace forerun
