// A spreadsheet in miniature: each line of a file is a formula, computed for a table of rows.

#include <muparserx/mpParser.h>

#include <fstream>
#include <iostream>
#include <map>
#include <string>

namespace {

constexpr int kSheets = 40;
constexpr int kRowsPerSheet = 1500;

// Returns how often each type of result came up, and the last result.
std::string compute_column(const std::string& formula, int sheet) {
  mup::Value row(0.0);
  mup::Value price(0.0);
  mup::Value total(0.0);
  mup::Value name("");
  mup::Value history(4, 1.0);
  mup::ParserX parser(mup::pckALL_NON_COMPLEX);
  parser.DefineVar("row", mup::Variable(&row));
  parser.DefineVar("price", mup::Variable(&price));
  parser.DefineVar("total", mup::Variable(&total));
  parser.DefineVar("name", mup::Variable(&name));
  parser.DefineVar("history", mup::Variable(&history));
  parser.SetExpr(formula);

  std::map<char, int> result_types;
  for (int i = 0; i < kRowsPerSheet; i++) {
    const int cents = (i * 7919 + sheet * 104729) % 10007;
    row = static_cast<mup::int_type>(i);
    price = cents / 100.0;
    history.At(i % 4) = price;
    if (i % 8 == 0) name = std::string(1 + cents % 20, static_cast<char>('a' + cents % 26));
    result_types[parser.Eval().GetType()]++;
  }

  std::string summary = parser.Eval().ToString();
  for (const auto& [type, count] : result_types) summary += ' ' + (type + std::to_string(count));
  return summary;
}

}  // namespace

int main(int argc, char** argv) {
  std::ifstream formulas(argc == 2 ? argv[1] : "");
  if (!formulas) {
    std::cerr << "usage: muparserx FORMULAS\n";
    return 2;
  }
  for (std::string formula; std::getline(formulas, formula);) {
    try {
      for (int sheet = 0; sheet < kSheets; sheet++) {
        std::cout << compute_column(formula, sheet) << '\n';
      }
    } catch (const mup::ParserError& error) {
      std::cerr << formula << ": " << error.GetMsg() << '\n';
      return 1;
    }
  }
  return 0;
}
