#pragma once

#include <memory>
#include <vector>

#include "unwind/call_frame_table.h"
#include "unwind/code_image.h"

namespace forerun {

// What sampling needs of a binary: its code, and where its functions and their frames are.
class BinaryCode {
 public:
  // `debug_frames` serves the functions that `frames` lacks. `storage` owns its bytes, if they were
  // decompressed.
  BinaryCode(CodeImage image, CallFrameTable frames, CallFrameTable debug_frames = {},
             std::shared_ptr<const void> storage = nullptr)
      : image_(std::move(image)),
        frames_(std::move(frames)),
        debug_frames_(std::move(debug_frames)),
        storage_(std::move(storage)) {}

  const CodeImage& image() const { return image_; }

  // The function around `address`. Where that is not known, some code from `address` on.
  AddressSpan function_around(ElfAddress address) const;

  // Rows for all of `span`, which lies in one segment. The first is at its beginning.
  std::vector<UnwindRow> unwind_rows(AddressSpan span) const;

 private:
  struct DescribedFunction {
    const CallFrameTable* table;
    CallFrameTable::Function entry;
  };

  std::vector<DescribedFunction> list_functions(AddressSpan span) const;
  void append_inferred_rows(AddressSpan gap, AddressSpan requested,
                            std::vector<UnwindRow>& rows) const;

  CodeImage image_;
  CallFrameTable frames_;
  CallFrameTable debug_frames_;
  std::shared_ptr<const void> storage_;
};

}  // namespace forerun
