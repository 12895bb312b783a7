// Screens card payments against rules that analysts write, by walking each rule's syntax tree.
// Only a profile can tell the compiler which virtual calls and which value types are common.
//
//   fraud_rules SEED PAYMENTS

#include <array>
#include <cstdint>
#include <functional>
#include <iostream>
#include <memory>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace fraud {

// In prefix notation. $N is a field of the payment.
constexpr std::array kRules = {
    "and > $0 9900 != $1 $2",
    "and > $3 57 > $0 * $4 3",
    "or == $1 'XX and < $5 2 > $0 5000",
    "> + $0 * $3 $4 + 150000 * $5 100",
    "and < $0 100 and > $3 40 < $5 30",
    "and > * $0 2 * $4 190 != $2 'FI",
    "or > - $0 $4 9800 < + $5 $3 3",
};

using Value = std::variant<int64_t, std::string>;
// Amount in cents, shop's country, card's country, payments today, usual amount, card's age.
using Payment = std::array<Value, 6>;

int64_t as_number(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    throw std::runtime_error("expected a number, not '" + *text + "'");
  }
  return std::get<int64_t>(value);
}

class Expression {
 public:
  virtual ~Expression() = default;
  virtual Value evaluate(const Payment& payment) const = 0;
};
using Tree = std::unique_ptr<const Expression>;

class Constant final : public Expression {
 public:
  explicit Constant(Value value) : value_(std::move(value)) {}
  Value evaluate(const Payment& /*payment*/) const override { return value_; }

 private:
  Value value_;
};

class Field final : public Expression {
 public:
  explicit Field(size_t index) : index_(index) {}
  Value evaluate(const Payment& payment) const override { return payment.at(index_); }

 private:
  size_t index_;
};

Tree parse(std::istream& words);

class Binary : public Expression {
 public:
  explicit Binary(std::istream& words) : left(parse(words)), right(parse(words)) {}

 protected:
  Tree left;
  Tree right;
};

template <typename Operation>
struct Arithmetic final : Binary {
  using Binary::Binary;
  Value evaluate(const Payment& payment) const override {
    return Operation()(as_number(left->evaluate(payment)), as_number(right->evaluate(payment)));
  }
};

template <typename Relation>
struct Comparison final : Binary {
  using Binary::Binary;
  Value evaluate(const Payment& payment) const override {
    return int64_t{Relation()(left->evaluate(payment), right->evaluate(payment))};
  }
};

// Skips the right side when the left has the truth value that decides the result.
template <bool kDecisive>
struct ShortCircuit final : Binary {
  using Binary::Binary;
  Value evaluate(const Payment& payment) const override {
    if ((as_number(left->evaluate(payment)) != 0) == kDecisive) return int64_t{kDecisive};
    return right->evaluate(payment);
  }
};

Tree parse(std::istream& words) {
  std::string word;
  if (!(words >> word)) throw std::runtime_error("a rule ends too soon");
  if (word == "and") return std::make_unique<ShortCircuit<false>>(words);
  if (word == "or") return std::make_unique<ShortCircuit<true>>(words);
  if (word == "+") return std::make_unique<Arithmetic<std::plus<>>>(words);
  if (word == "-") return std::make_unique<Arithmetic<std::minus<>>>(words);
  if (word == "*") return std::make_unique<Arithmetic<std::multiplies<>>>(words);
  if (word == "<") return std::make_unique<Comparison<std::less<>>>(words);
  if (word == ">") return std::make_unique<Comparison<std::greater<>>>(words);
  if (word == "==") return std::make_unique<Comparison<std::equal_to<>>>(words);
  if (word == "!=") return std::make_unique<Comparison<std::not_equal_to<>>>(words);
  if (word[0] == '$') return std::make_unique<Field>(std::stoul(word.substr(1)));
  if (word[0] == '\'') return std::make_unique<Constant>(word.substr(1));
  return std::make_unique<Constant>(std::stol(word));
}

Payment random_payment(std::minstd_rand& random) {
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random()) % limit; };
  const auto country = [&] { return below(100) < 97 ? "FI" : below(20) ? "SE" : "XX"; };
  return {below(10000), country(), country(), below(60), 100 + below(2000), below(1500)};
}

}  // namespace fraud

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: fraud_rules SEED PAYMENTS\n";
    return 2;
  }
  std::vector<fraud::Tree> rules;
  for (const char* rule : fraud::kRules) {
    std::istringstream words(rule);
    rules.push_back(fraud::parse(words));
  }

  std::minstd_rand random(std::stoul(argv[1]));
  std::vector<int64_t> alarms(rules.size());
  for (int64_t left = std::stol(argv[2]); left > 0; left--) {
    const fraud::Payment payment = fraud::random_payment(random);
    for (size_t i = 0; i < rules.size(); i++) {
      alarms[i] += fraud::as_number(rules[i]->evaluate(payment));
    }
  }
  std::cout << "Alarms per rule:";
  for (const int64_t count : alarms) std::cout << ' ' << count;
  std::cout << '\n';
  return 0;
}
