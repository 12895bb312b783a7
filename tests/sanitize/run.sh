#!/bin/bash
# run.sh BUILD/tests: runs the programs that CMakeLists.txt here describes.
set -euo pipefail
cd "$1"

# Tests take status 1 for a refusal of bad input.
export ASAN_OPTIONS=exitcode=66 UBSAN_OPTIONS=exitcode=66:print_stacktrace=1

# These use the sandbox, which forbids the address space and system calls that a sanitizer needs.
sanitize/address_unit_tests --gtest_brief=1 --gtest_filter='-Sandbox.*:BranchRecords.*'

# with SANITIZER PATTERN: runs the tests that match on that sanitizer's forerun.
with() {
  FORERUN=$PWD/sanitize/$1/forerun ctest --parallel "$(nproc)" --output-on-failure \
    --no-tests=error --tests-regex "$2"
}

threaded='MergeTest|TheThreadCount|ProcessesAtDifferent|DamageIsReported'
with thread "$threaded"
with address "$threaded|CorruptSnapshot|ExtbinaryHolds|UnsymbolizedProfiles|SplitDwarf"
