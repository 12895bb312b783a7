// A bit of everything that ordinary programs do, mostly through the C and C++ libraries.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

thread_local uint64_t seed = 88172645463325252;
std::atomic<uint64_t> checksum;
std::jmp_buf escape;

uint64_t next_random() {
  seed ^= seed << 13;
  seed ^= seed >> 7;
  return seed ^= seed << 17;
}

std::string random_word() {
  std::string word(next_random() % (next_random() % 4 == 0 ? 150 : 12) + 1, 'a');
  for (char& letter : word) letter = static_cast<char>('a' + next_random() % 4);
  return word;
}

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};
struct Disc : Shape {
  double radius = static_cast<double>(next_random() % 100) / 7;
  double area() const override { return M_PI * radius * radius; }
};
struct Box : Shape {
  float side = static_cast<float>(next_random() % 100) / 3;
  double area() const override { return side * std::sqrt(side); }
};

void containers() {
  std::map<std::string, int> ordered;
  std::unordered_map<uint64_t, std::shared_ptr<Shape>> shapes;
  for (int index = 0; index < 8; ++index) {
    ++ordered[random_word()];
    shapes[next_random() % 11] = next_random() % 3 == 0
                                     ? std::shared_ptr<Shape>(std::make_shared<Disc>())
                                     : std::make_shared<Box>();
  }
  for (const auto& [key, shape] : shapes) checksum += shape->area() > 50 ? key : ordered.size();
}

void strings() {
  const std::string first = random_word(),
                    second = first.substr(0, first.size() / 2) + random_word();
  char buffer[512];
  std::memset(buffer, '-', next_random() % sizeof buffer);
  std::snprintf(buffer, sizeof buffer, "%s %lu %.3f", first.c_str(), next_random(),
                static_cast<double>(next_random() % 999) / 8);
  std::memmove(buffer + 1, buffer, std::strlen(buffer) + 1);
  if (std::strcmp(first.c_str(), second.c_str()) < 0) checksum += std::strspn(buffer, "ab");
  if (std::strtod(std::strrchr(buffer, ' '), nullptr) > 60)
    checksum += std::strchr(buffer, 'd') != nullptr ? 1 : 2;
  if (second.find("abc") != std::string::npos) checksum += std::hash<std::string>()(second);
}

void numbers() {
  std::vector<int> values(40);
  for (int& value : values) value = static_cast<int>(next_random() % 2001) - 1000;
  std::sort(values.begin(), values.begin() + 20);
  std::qsort(&values[28], 12, sizeof(int), [](const void* a, const void* b) {
    return *static_cast<const int*>(a) - *static_cast<const int*>(b);
  });
  const int sum = std::accumulate(values.begin(), values.end(), 0);
  const __uint128_t product = __uint128_t{next_random()} * next_random();
  if (product % (next_random() | 1) % 3 == 0 || __builtin_popcount(sum) > 9)
    checksum += sum / (values[3] | 1);
  if (std::exp(values[5] / 500.0) + std::sin(sum) > std::floor(values[7] / 300.0)) checksum += 3;
}

[[gnu::noinline]] int descend(int depth, const std::function<int()>& bottom) {
  // An aligned local beside one of variable size makes compilers realign the stack.
  alignas(64) volatile char aligned = 1;
  volatile char* variable = static_cast<char*>(__builtin_alloca(depth + 1));
  *variable = aligned;
  return depth == 0 ? bottom() : descend(depth - 1, bottom) + *variable;
}

void unusual_exits() {
  if (setjmp(escape) == 0) descend(3, []() -> int { std::longjmp(escape, 1); });
#ifdef __cpp_exceptions
  try {
    descend(1, []() -> int { throw std::runtime_error("expected"); });
  } catch (const std::exception& error) {
    checksum += std::strlen(error.what());
  }
#endif
}

}  // namespace

int main() {
  std::raise(SIGTRAP);  // A tracer starts here.
  for (int round = 0;; ++round) {
    containers();
    strings();
    numbers();
    checksum += descend(2, [round] { return round; });
    if (round % 8 == 5) unusual_exits();
    uint64_t expected = checksum;
    checksum.compare_exchange_strong(expected, expected * 31);
  }
}
