// make_seed IN OUT: turns perf-script text into perf.data with branch records, or a snapshot into
// the form that plain_snapshots.cpp reads.

#include "base/file.h"
#include "snapshot/encoding.h"
#include "tests/profgen/perf_files.h"

int main(int argc, char** argv) {
  using namespace forerun;
  if (argc != 3) return 2;
  const std::filesystem::path input = argv[1];
  if (input.extension() != ".frs") {
    write_file(argv[2], testing::LoadedRecording::from_script(input).in_process(7).as_perf_data());
    return 0;
  }
  std::string bytes = read_file(input);
  std::fill(bytes.end() - sizeof(uint64_t), bytes.end(), '\0');  // The checksum.
  const auto all = [](const std::string&) { return true; };
  write_file(argv[2], encode_snapshot(decode_snapshot(as_bytes(bytes), input, all)));
  return 0;
}
