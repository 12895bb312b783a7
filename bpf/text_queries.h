// What BPF asks the daemon about code that may be a copy of a file's. Queries and answers describe
// files, never processes, so they hold across fork, exec and address randomisation.
#pragma once

#include "bpf/records.h"
#include "bpf/text_hashes.h"

enum { RECORD_TEXT_QUERY = 8 };

#define MAX_TEXT_QUERIES 1024
#define MAX_TEXT_BLOCKS 2048

// An anchor is a mapping near the copy whose file is known.
enum text_query_kind {
  QUERY_HASHES,
  QUERY_BY_CODE_ANCHOR,
  QUERY_BY_DATA_ANCHOR,
  QUERY_BY_EXECUTABLE,  // The anchor is the start of the executable's first code segment.
};

struct text_query {
  u32 kind;
  u32 file;
  u64 offset;    // In the file: of the block to hash, or of the anchor.
  s64 distance;  // The copy's address minus the anchor's.
  u64 size;      // Of the copy.
};

struct text_query_record {
  u64 type;
  struct text_query query;
};

enum text_answer_state { ANSWER_PENDING, ANSWER_NOT_TEXT, ANSWER_TEXT };

struct text_answer {
  u64 state;
  s64 offset;  // The file offset of the copy's start. Negative if alignment puts it before the
               // file.
  u64 retry_ns;
};

struct text_block_key {
  u32 file;
  u32 offset;
};

// Why the daemon has no code for a file. Either kind may hold a copy of another file's text.
enum unparsed_cause { UNPARSED_UNREADABLE, UNPARSED_NOT_A_BINARY };
