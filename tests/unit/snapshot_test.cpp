// Seeded properties of the snapshot format and of adding snapshots up.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "snapshot/encoding.h"
#include "tests/support/random_snapshot.h"

namespace forerun::testing {
namespace {

Snapshot decode(const std::string& bytes) {
  return decode_snapshot(as_bytes(bytes), "input.frs", [](const std::string&) { return true; });
}

Snapshot seeded(unsigned seed) {
  std::mt19937 random(seed);
  return random_snapshot(random);
}

std::string merged_file() {
  return encode_merged_part(seeded(1), Origins::of(seeded(1)), false) +
         encode_merged_part(seeded(2), Origins::of(seeded(2)), true);
}

void expect_refusal(const std::string& bytes) {
  EXPECT_THAT([&] { decode(bytes); },
              ::testing::ThrowsMessage<Error>(::testing::StartsWith("input.frs ")));
}

// Adds them up by a random bracketing, through the file format.
Snapshot sum_at_random(std::span<const unsigned> seeds, std::mt19937& random) {
  if (seeds.size() == 1) return seeded(seeds.front());
  const size_t split = 1 + random() % (seeds.size() - 1);
  Snapshot sum = sum_at_random(seeds.first(split), random);
  sum.add(sum_at_random(seeds.subspan(split), random));
  return decode(encode_snapshot(sum));
}

TEST(Snapshot, SurvivesARoundTrip) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Snapshot original = seeded(seed), copy = decode(encode_snapshot(original));
    ASSERT_EQ(describe_sums(copy), describe_sums(original)) << "seed " << seed;
    ASSERT_EQ(std::tie(copy.id, copy.host), std::tie(original.id, original.host));
    ASSERT_EQ(encode_snapshot(copy), encode_snapshot(original));
  }
}

TEST(Snapshot, EveryTruncationIsRefused) {
  const std::string whole = merged_file();
  for (size_t size = 0; size < whole.size(); ++size) expect_refusal(whole.substr(0, size));
  expect_refusal(whole + '\0');
}

TEST(Snapshot, DamageToAnyByteIsRefused) {
  std::mt19937 random(1);
  const std::string whole = merged_file();
  for (size_t position = 0; position < whole.size(); ++position) {
    std::string damaged = whole;
    damaged[position] ^= static_cast<char>(1 << random() % 8);
    expect_refusal(damaged);
  }
}

TEST(Snapshot, ImpossibleTimesAreRefused) {
  Snapshot snapshot = seeded(1);
  std::swap(snapshot.begin, snapshot.end);
  expect_refusal(encode_snapshot(snapshot));
  snapshot.begin = snapshot.end = Snapshot::Time(std::chrono::seconds(-1));
  expect_refusal(encode_snapshot(snapshot));
}

TEST(Snapshot, AddingIsAssociativeAndOrderFree) {
  std::mt19937 random(1);
  std::vector<unsigned> seeds(7);
  std::ranges::iota(seeds, 0);
  // The sections from which profiles are made, down to their ids.
  const auto counts_of = [](Snapshot sum) {
    sum.number_contexts_canonically();
    return encode_snapshot({.binaries = std::move(sum.binaries)});
  };
  const Snapshot expected = sum_at_random(seeds, random);
  for (int round = 0; round < 30; ++round) {
    std::ranges::shuffle(seeds, random);
    const Snapshot sum = sum_at_random(seeds, random);
    ASSERT_EQ(describe_sums(sum), describe_sums(expected));
    ASSERT_EQ(counts_of(sum), counts_of(expected));
  }
}

TEST(Snapshot, LimitingPartialSumsChangesNoResult) {
  std::mt19937 random(1);
  std::vector<unsigned> seeds(30);
  std::ranges::iota(seeds, 0);
  std::set<std::string> results;
  for (size_t max_rows = 50; max_rows < 600; max_rows += 25) {
    Snapshot whole, halves[2];
    std::ranges::shuffle(seeds, random);
    for (const unsigned seed : seeds) {
      whole.add(seeded(seed));
      Snapshot& half = halves[random() % 4 == 0 ? 0 : 1];
      half.add(seeded(seed));
      half.limit_rows({max_rows});
    }
    halves[0].add(std::move(halves[1]));
    halves[0].limit_rows({max_rows});
    whole.limit_rows({max_rows});
    ASSERT_EQ(describe_sums(halves[0]), describe_sums(whole)) << max_rows;
    results.insert(describe_sums(whole));
  }
  EXPECT_GE(results.size(), 3U);
}

TEST(Snapshot, RenumberingChangesNoSum) {
  Snapshot snapshot = seeded(1);
  snapshot.number_contexts_canonically();
  EXPECT_EQ(describe_sums(snapshot), describe_sums(seeded(1)));
}

TEST(SumChoice, NeverCountsTwiceAndAccountsForEveryRecentSnapshot) {
  std::mt19937 random(1);
  const auto at = [](uint64_t second) { return Snapshot::Time(std::chrono::seconds(second)); };
  for (int round = 0; round < 2000; ++round) {
    std::vector<Origins> sums(1 + random() % 8);
    std::vector<const Origins*> pointers;
    std::set<uint64_t> wanted;
    const uint64_t oldest = random() % 4;
    for (Origins& sum : sums) {
      for (uint64_t id = random() % 10, left = 1 + random() % 4; left-- > 0;
           id += 1 + random() % 2) {
        sum.snapshots.push_back({at(id), {id, 0}});
        if (id >= oldest) wanted.insert(id);
      }
      pointers.push_back(&sum);
    }
    const auto held_by = [&](const SumChoice& choice) {
      std::multiset<uint64_t> held;
      for (const size_t index : choice.chosen) {
        for (const Origin& origin : pointers[index]->snapshots) held.insert(origin.key.first);
      }
      return held;
    };

    const SumChoice choice = choose_sums(pointers, at(oldest));
    const std::multiset<uint64_t> held = held_by(choice);
    ASSERT_TRUE(std::ranges::includes(wanted, held));
    size_t omitted = 0;
    for (const auto& omissions : {choice.overlapping, choice.straddling}) {
      for (const SumChoice::Omission& omission : omissions) omitted += omission.snapshots;
    }
    ASSERT_EQ(held.size() + omitted, wanted.size());
    std::ranges::shuffle(pointers, random);
    ASSERT_EQ(held_by(choose_sums(pointers, at(oldest))), held);
  }
}

}  // namespace
}  // namespace forerun::testing
