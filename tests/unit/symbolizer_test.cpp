#include "symbolize/symbolizer.h"

#include <gmock/gmock.h>

#include "base/printable.h"
#include "symbolize/demangle.h"
#include "tests/support/shell.h"
#include "unwind/x86/instruction.h"

namespace forerun::testing {
namespace {

TEST(Demangle, ReadsCppAndRustWithoutCompilersSuffixes) {
  EXPECT_EQ(demangle("_ZN2ns3addEii", NameDetail::kName), "ns::add");
  EXPECT_EQ(demangle("_ZN2ns3addEii.cold", NameDetail::kSignature), "ns::add(int, int)");
  EXPECT_EQ(demangle("_ZL4stepP2Vm.__uniq.123.llvm.45", NameDetail::kName), "step");
  EXPECT_EQ(demangle("_Znwm@plt", NameDetail::kName), "operator new@plt");
  EXPECT_EQ(
      demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", NameDetail::kName),
      "core::ptr::drop_in_place<u8>");
  EXPECT_EQ(demangle("_RNvNtCs1234_7mycrate3foo3bar", NameDetail::kName), "mycrate::foo::bar");
  EXPECT_EQ(demangle("i", NameDetail::kName), "i");
  EXPECT_EQ(demangle("_Zbroken", NameDetail::kName), "_Zbroken");
}

TEST(Demangle, AbbreviatesTemplateArgumentsOnly) {
  EXPECT_EQ(abbreviate("std::__cxx11::list<a<b>, c>::sort<d>"), "std::list<…>::sort<…>");
  EXPECT_EQ(abbreviate("(anonymous namespace)::P<int>::operator->"), "P<…>::operator->");
  EXPECT_EQ(abbreviate("std::operator<< <char>"), "std::operator<< <…>");
  EXPECT_EQ(abbreviate("<a::Vec<T> as b::Drop>::drop"), "<a::Vec<…> as b::Drop>::drop");
  EXPECT_EQ(abbreviate("a<b"), "a<b");
}

TEST(Printable, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("größe\x1b[2J\n\xff\xc2\x9b\xe2\x82"),
            R"(größe\x1b[2J\x0a\xff\xc2\x9b\xe2\x82)");
}

std::vector<ElfAddress> instructions_of(const Binary& binary, std::string_view symbol_part) {
  std::vector<ElfAddress> addresses;
  for (const Symbol& symbol : binary.symbols().all()) {
    if (!std::string_view(symbol.name).contains(symbol_part)) continue;
    for (ElfAddress at = symbol.span.begin; at < symbol.span.end;
         at = decode_instruction(binary.elf().code().bytes_from(at), at)->next())
      addresses.push_back(at);
  }
  return addresses;
}

class SymbolizerBuilds : public ::testing::TestWithParam<const char*> {};

TEST_P(SymbolizerBuilds, GiveTheFilesAndLinesThatLlvmSymbolizerDoes) {
  const Workspace work;
  work.check("mkdir include");
  work.write("include/step.h",
             "\n\ninline int step(int x) {\n  return x % 2 ? 3 * x + 1 : x / 2;\n}\n");
  work.write("main.cpp",
             "#include <step.h>\nint main(int n, char**) {\n  int steps = 0;\n"
             "  for (; n != 1; ++steps)\n    n = step(n);\n  return steps;\n}\n");
  work.check("{} -O2 -Iinclude main.cpp -o app", GetParam());
  const Binary binary({work.path("app")});
  const std::vector<ElfAddress> addresses = instructions_of(binary, "main");
  const Symbolizer symbolizer(binary, addresses);

  std::string arguments, ours;
  for (const ElfAddress address : addresses) {
    arguments += fmt::format(" {:#x}", address.value);
    std::string lines;
    for (const SourceFrame& frame : symbolizer.frames_at(address))
      lines.insert(0, fmt::format("{}:{}\n", frame.file->path, frame.line));
    ours += lines;
  }
  EXPECT_THAT(ours, ::testing::HasSubstr(work.path("include/step.h:4").string()));
  EXPECT_EQ(ours,
            work.check(
                "llvm-symbolizer-22 -e app --functions=none {} | cut -sd: -f1,2 | sed 's,/\\./,/,'",
                arguments));
}

INSTANTIATE_TEST_SUITE_P(All, SymbolizerBuilds,
                         ::testing::Values("clang++-22 -g", "clang++-22 -gdwarf-4",
                                           "clang++-22 -g -gsplit-dwarf", "g++ -g"));

TEST(Symbolizer, FollowsDebugInfoThatDwzMovedToASharedFile) {
  const Workspace work;
  work.check("g++ -std=c++20 -O2 -g $PROGRAMS/mixed/*.cpp -o app");
  const auto describe = [&] {
    const Binary binary({work.path("app")});
    const std::vector<ElfAddress> addresses = instructions_of(binary, "_Z");
    const Symbolizer symbolizer(binary, addresses);
    std::string text = symbolizer.problem();
    for (const ElfAddress address : addresses) {
      for (const SourceFrame& frame : symbolizer.frames_at(address))
        text += fmt::format("{} {} {}\n", frame.symbol, frame.line, frame.first_line);
    }
    return text;
  };
  const std::string expected = describe();
  work.check("cp app twin && dwz --multifile shared.debug app twin");
  EXPECT_TRUE(describe() == expected);
  work.check("rm shared.debug");
  EXPECT_THAT(describe(), ::testing::HasSubstr("shared.debug, which is missing"));
  work.check("strip app");  // It keeps the link.
  EXPECT_EQ(Symbolizer(Binary({work.path("app")}), {}).problem(), "");
}

TEST(Symbolizer, NamesAStrippedLibrarysExportsAndStubs) {
  const Workspace work;
  work.write("lib.c",
             "int puts(const char*);\n__attribute__((noinline)) static int hidden(const char* s) "
             "{ return puts(s) + 1; }\nint shown(const char* s) { return hidden(s) * 3; }\n");
  work.check("clang-22 -O2 -shared -fPIC lib.c -o full.so && llvm-strip-22 full.so -o lib.so");
  const Binary full({work.path("full.so")}), stripped({work.path("lib.so")});
  const Symbolizer symbolizer(stripped, {});
  const auto name_at = [&](ElfAddress at) { return symbolizer.frames_at(at).front().symbol; };

  EXPECT_EQ(name_at(instructions_of(full, "shown").back()), "shown");
  const std::vector<ElfAddress> hidden = instructions_of(full, "hidden");
  EXPECT_EQ(name_at(hidden.back()), "");
  EXPECT_EQ(symbolizer.function_start(hidden.back()), hidden.front());
  std::vector<std::string> callees;
  for (const ElfAddress at : hidden) {
    if (const auto target = decode_instruction(full.elf().code().bytes_from(at), at)->target)
      callees.push_back(name_at(*target));
  }
  EXPECT_THAT(callees, ::testing::ElementsAre("puts@plt"));
}

}  // namespace
}  // namespace forerun::testing
