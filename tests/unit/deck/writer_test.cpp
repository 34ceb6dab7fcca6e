#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>
#include <set>

#include "deck/deck.hpp"
#include "deck/keys.hpp"
#include "unit/data/refusal.hpp"

namespace hsde {

bool operator==(const ParameterOptions& a, const ParameterOptions& b) {
  return a.start == b.start && a.low == b.low && a.high == b.high;
}

namespace {

/// Fills a member of any type with an awkward value.
class Scrambler {
 public:
  explicit Scrambler(std::uint64_t seed) : bits_(seed) {}

  template <std::integral T>
  void fill(T& value) {
    using Limits = std::numeric_limits<T>;
    value = pick<T>({0, Limits::min(), Limits::max(), static_cast<T>(bits_())});
  }
  void fill(double& value) {
    using Limits = std::numeric_limits<double>;
    const auto any = std::bit_cast<double>(bits_());
    value = pick({0.0, -0.0, 0.1, 3.0, 0x1p53 + 2, 1e19, Limits::max(), Limits::denorm_min()});
    if (std::isfinite(any) && bits_() % 2 == 0) value = any;
  }
  void fill(std::string& text) {
    text.clear();
    for (auto length = bits_() % 5; length > 0; --length) {
      text +=
          pick({"a", "1", " ", "\"", "'", "\\", "\n", "\t", "\x7f", "#", "[]", "µ", "時", "🦠"});
    }
  }
  void fill(std::filesystem::path& path) {
    std::string name;
    fill(name);
    path = name + ".csv";
  }
  void fill(Window& window) {
    for (double& end : window) fill(end);
  }
  template <class T>
  void fill(std::optional<T>& value) {
    if (bits_() % 3 != 0) fill(value.emplace());
  }
  template <class T>
  void fill(std::vector<T>& list) {
    list.resize(bits_() % 4);
    for (T& item : list) fill(item);
  }
  template <class First, class Second>
  void fill(std::variant<First, Second>& value) {
    if (bits_() % 2 == 0) return fill(value.template emplace<First>());
    fill(value.template emplace<Second>());
  }
  void fill(TimeColumns& columns) {
    std::vector<Column> parts;
    fill(parts);
    if (parts.size() > 1) {
      columns = parts;
    } else if (!parts.empty()) {
      std::visit([&](const auto& only) { columns = only; }, parts[0]);
    }
  }
  void fill(MissingMarks& marks) {
    fill<double>(marks);
    fill(marks.words);
  }
  void fill(ParameterTable& parameters) {
    std::vector<std::string> names;
    fill(names);
    for (const std::string& name : names) {
      for (auto* number : {&parameters[name].start, &parameters[name].low, &parameters[name].high})
        fill(*number);
    }
  }
  void fill(Scale& scale) {
    fill<Numbers, NumberRows>(scale);
    if (scale == Scale(NumberRows{})) scale = Numbers{};  // both mean unset
  }

 private:
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[bits_() % choices.size()];
  }

  std::mt19937_64 bits_;
};

TEST(WriteDeck, ParsesBackToTheSameOptions) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Scrambler scrambler(seed);
    Options options;
    const std::vector<Key> keys = keys_of(options);
    for (const Key& key : keys)
      std::visit([&](auto* value) { scrambler.fill(*value); }, key.member);

    const std::string deck = write_deck(options);
    Options parsed = parse_deck(deck, "written");
    const std::vector<Key> parsed_keys = keys_of(parsed);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto same = [&]<class T>(T* value) {
        return *value == *std::get<T*>(parsed_keys[i].member);
      };
      ASSERT_TRUE(std::visit(same, keys[i].member)) << keys[i].name << " in\n" << deck;
    }
    ASSERT_EQ(write_deck(parsed), deck);  // == overlooks the sign of zero
  }
}

TEST(WriteDeck, ReadsLikeADeck) {
  Options options;
  options.data.path = {"a.csv"};
  options.model.latent_dim = 2;
  options.model.drift.matrix = {{0.1, -3}, {1e-7, 0}};
  EXPECT_TRUE(mentions(write_deck(options), {R"([data]
path = ["a.csv"]
transform = "none"
stride = 1
holdout = 0

[data.inputs]
interpolation = "hold"

[model]
latent_dim = 2

[model.drift]
matrix = [[0.1, -3], [1e-07, 0]]

[model.diffusion]
)"}));
}

TEST(WriteDeck, RefusesWhatCouldNotBeReadBack) {
  Options options;
  options.model.initial.mean = {std::numeric_limits<double>::quiet_NaN()};
  EXPECT_TRUE(refuses([&] { return write_deck(options); }, {"model.initial.mean", "finite"}));
  options = {};
  options.data.path = {"caf\xE9.csv"};
  EXPECT_TRUE(refuses([&] { return write_deck(options); }, {"UTF-8"}));
}

TEST(DeckEntries, HoldWhatIsSet) {
  Options options;
  options.train.steps = 7;
  const auto entries = deck_entries(options);
  EXPECT_EQ(entries.at("train.steps"), "7");
  EXPECT_EQ(entries.at("model.diffusion.kind"), "\"diagonal\"");
  EXPECT_FALSE(entries.contains("model.drift.kind"));
  EXPECT_FALSE(entries.contains("train.clip_norm"));
  EXPECT_FALSE(entries.contains("model.fixed"));
}

// Members are aligned to at most 8 bytes, so a wider gap between two keys is a member without one.
TEST(DeckKeys, CoverTheMembersInOrder) {
  Options options;
  auto end = reinterpret_cast<std::uintptr_t>(&options);
  for (const Key& key : keys_of(options)) {
    const auto follows = [&]<class T>(T* member) {
      const auto begin = reinterpret_cast<std::uintptr_t>(member);
      EXPECT_LT(begin - end, alignof(Options)) << "before " << key.name;
      end = begin + sizeof(T);
    };
    std::visit(follows, key.member);
    if (key.name == "data.encoding") follows(&options.data.texts);                     // no key
    if (key.name == "model.drift.excluded_terms") follows(&options.model.drift.user);  // no key
  }
  EXPECT_LT(reinterpret_cast<std::uintptr_t>(&options + 1) - end, alignof(Options));

  const std::vector<std::string> names = deck_keys();
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), keys_of(options).size());
}

}  // namespace
}  // namespace hsde
