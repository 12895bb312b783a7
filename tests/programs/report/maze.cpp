// Random chains of calls among 500 functions, so that nearly every sample has a stack of its own.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "../targets/spin.h"

using Room = void (*)(uint64_t random, int depth);
constexpr size_t kRooms = 500;
extern const std::array<Room, kRooms> kMaze;

template <size_t Number>
NOINLINE void room(uint64_t random, int depth) {
  // Like a real program, it has few ways in and many ways on.
  if (depth < 16) kMaze[(Number * 7 + 1 + (random & 7)) % kRooms](random >> 3, depth + 1);
  for (int turn = 0; turn < depth; turn++) sink = sink + Number;
}

const std::array<Room, kRooms> kMaze = []<size_t... Number>(std::index_sequence<Number...>) {
  return std::array<Room, kRooms>{room<Number>...};
}(std::make_index_sequence<kRooms>());

int main(int, char** argv) {
  uint64_t random = 1;
  FOR_MILLISECONDS(std::strtol(argv[1], nullptr, 10)) {
    random = random * 6364136223846793005 + 1442695040888963407;
    room<0>(random >> 16, 0);
  }
}
