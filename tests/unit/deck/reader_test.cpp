#include <gtest/gtest.h>

#include "data/dates.hpp"
#include "deck/deck.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

using Paths = std::vector<std::filesystem::path>;
using Parts = std::initializer_list<std::string_view>;

Options parse(std::string_view toml) {
  return parse_deck(toml, "a.toml");
}

::testing::AssertionResult bad_deck(std::string_view toml, Parts parts) {
  return refuses([&] { return parse(toml); }, parts);
}

Options with(const Names& overrides, Options options = {}) {
  apply_overrides(options, overrides);
  return options;
}

::testing::AssertionResult bad_override(const std::string& setting, Parts parts) {
  return refuses([&] { return with({setting}); }, parts);
}

TEST(Deck, ReadsSectionsInlineTablesAndDottedKeys) {
  const Options options = parse(R"toml(
    train.learning_rate = 1
    [data]
    time = "time (days)"
    channels = ["algae", 3]
    holdout_trials = ["a", 7]
    [model]
    drift = { kind = "linear", matrix = [[-0.2, -3], [3, -0.2]] }
    [model.diffusion]
    scale = [[1, 0], [0.5, 2]]
  )toml");
  EXPECT_EQ(options.train.learning_rate, 1.0);
  EXPECT_EQ(options.data.time, TimeColumns("time (days)"));
  EXPECT_EQ(options.data.channels, (std::vector<Column>{"algae", 3}));
  EXPECT_EQ(std::get<Names>(options.data.holdout_trials), (Names{"a", "7"}));
  EXPECT_EQ(options.model.drift.kind, "linear");
  EXPECT_EQ(options.model.drift.matrix, (NumberRows{{-0.2, -3}, {3, -0.2}}));
  EXPECT_EQ(std::get<NumberRows>(options.model.diffusion.scale), (NumberRows{{1, 0}, {0.5, 2}}));
  EXPECT_FALSE(options.train.steps);
}

TEST(Deck, OneValueStandsForAListOfOne) {
  const Options options = parse(R"(
    data = { path = "a.csv", channels = "x", holdout_trials = "b" }
    [model]
    fixed = "initial"
    drift.hidden = 64
    diffusion.scale = 2
    observation.noise = 0.3
  )");
  EXPECT_EQ(options.data.path, Paths{"a.csv"});
  EXPECT_EQ(options.data.channels, std::vector<Column>{"x"});
  EXPECT_EQ(std::get<Names>(options.data.holdout_trials), Names{"b"});
  EXPECT_EQ(options.model.fixed, Names{"initial"});
  EXPECT_EQ(options.model.drift.hidden, std::vector{64});
  EXPECT_EQ(std::get<Numbers>(options.model.diffusion.scale), Numbers{2});
  EXPECT_EQ(options.model.observation.noise, Numbers{0.3});
}

TEST(Deck, DatesAreDaysSinceTheEpoch) {
  const auto windows =
      parse("data.windows = [[1969-12-31, 1970-01-02T08:00:00+02:00]]").data.windows;
  EXPECT_EQ(windows.at(0), (std::array{-1.0, 1.25}));
}

// A window includes its ends, so an end must equal the time of its row to the last bit.
TEST(Deck, DatesEqualThoseOfTheData) {
  DateReader data = DateReader::exactly("%Y-%m-%dT%H:%M:%S");
  for (int i = 0; i < 600; ++i) {
    const std::string moment = fmt::format("{}-03-09T{:02}:{:02}:{:02}{}", 1700 + i, i % 24, i % 59,
                                           i % 60, i % 2 == 0 ? "" : ".123");
    const Options options = parse(fmt::format("data.windows = [[0, {}]]", moment));
    ASSERT_EQ(options.data.windows.at(0)[1], data.read(moment)) << moment;
  }
}

TEST(Deck, AnUnknownKeyGetsItsLineAndTheNearest) {
  EXPECT_TRUE(bad_deck("[train]\n\nstep = 3", {"a.toml, line 3", "train.step.", "train.steps?"}));
  EXPECT_TRUE(bad_deck("\n[trian]\nsteps = 3", {"line 2", "no table trian", "mean train?"}));
  EXPECT_TRUE(bad_deck("[train]\nlr = 3", {"[train] has", "learning_rate"}));
  EXPECT_TRUE(bad_deck("model.drift = {knd = 'mlp'}", {"mean model.drift.kind?"}));
}

TEST(Deck, AKeyInTheWrongTableIsSentToItsOwn) {
  EXPECT_TRUE(bad_deck("[model]\nsteps = 3", {"mean train.steps?"}));
  EXPECT_TRUE(bad_deck("degree = 3", {"posterior.degree or correction.degree?"}));
  EXPECT_TRUE(bad_deck("[drift]", {"mean model.drift?"}));
}

TEST(Deck, AWrongTypeGetsItsLineAndWhatIsExpected) {
  EXPECT_TRUE(bad_deck("[train]\nsteps = '9'", {"line 2", "train.steps is \"9\"", "an integer"}));
  EXPECT_TRUE(bad_deck("train.steps = 2.5", {"is 2.5", "an integer"}));
  EXPECT_TRUE(bad_deck("train.batch = true", {"is true", "a finite number"}));
  EXPECT_TRUE(bad_deck("data.path = ''", {"a file's name"}));
  EXPECT_TRUE(bad_deck("data.windows = [1, 2]", {"[ 1, 2 ]", "pairs"}));
  EXPECT_TRUE(bad_deck("data.windows = [[1, 2, 3]]", {"pairs"}));
  EXPECT_TRUE(bad_deck("model.drift.matrix = [1, 2]", {"rows"}));
  EXPECT_TRUE(bad_deck("model.drift = 'linear'", {"must be a table", "model.drift.kind"}));
  EXPECT_TRUE(bad_deck("[[data]]", {"a list of tables", "must be a table"}));
  EXPECT_TRUE(bad_deck("[train.steps]", {"is a table", "an integer"}));
}

TEST(Deck, RefusesNumbersThatDoNotFit) {
  EXPECT_TRUE(bad_deck("data.stride = 4294967297", {"4294967297", "2^31"}));
  EXPECT_TRUE(bad_deck("train.seed = 9223372036854775808", {"a.toml, line 1"}));
  EXPECT_TRUE(bad_deck("train.batch = 1e999", {"a.toml, line 1"}));
  EXPECT_TRUE(bad_deck("train.batch = nan", {"finite"}));
  EXPECT_TRUE(bad_deck("model.initial.covariance = [[-inf]]", {"finite"}));
}

TEST(Deck, BadSyntaxGetsItsLine) {
  EXPECT_TRUE(bad_deck("[data]\ntransform = log", {"a.toml, line 2", "quotes"}));
}

TEST(Overrides, TakeTomlValuesAndTheLastWins) {
  const Options options = with({"train.steps=1", " train.steps = 2 ", "data.time=3",
                                R"(data.transform="log")", R"(data.path=["a=b", "c"])"});
  EXPECT_EQ(options.train.steps, 2);
  EXPECT_EQ(options.data.time, TimeColumns(3));
  EXPECT_EQ(options.data.transform, "log");
  EXPECT_EQ(options.data.path, (Paths{"a=b", "c"}));
}

TEST(Overrides, TakeListsOfTimeColumnsAndOfMissingMarks) {
  const Options options = with({R"(data.time=["Date", 3])", R"(data.missing=["MM", -9, "<0.05"])"});
  const DataOptions data = parse_deck(write_deck(options), "a.toml").data;
  EXPECT_EQ(data.time, TimeColumns(std::vector<Column>{"Date", 3}));
  EXPECT_EQ(Numbers(data.missing), Numbers{-9});
  EXPECT_EQ(data.missing.words, (std::vector<std::string>{"MM", "<0.05"}));
}

TEST(Overrides, TakeABareWordAsAString) {
  for (const std::string word :
       {"1.csv", "1e5x", "12", "true", "nan", "2020-01-01", "1#b", "a b"}) {
    EXPECT_EQ(with({"data.path=" + word}).data.path, Paths{word});
    EXPECT_EQ(with({"data.time_format=" + word}).data.time_format, word);
  }
  EXPECT_EQ(with({"data.time=[s]"}).data.time, TimeColumns("[s]"));
  EXPECT_EQ(with({"data.time_format=[1]"}).data.time_format, "[1]");
}

TEST(Overrides, ATableReplacesAndAKeyAmends) {
  const Options deck = parse("model = { latent_dim = 2, drift = { kind = 'mlp', hidden = 8 } }");
  const ModelOptions replaced = with({R"(model.drift={kind="linear"})"}, deck).model;
  EXPECT_EQ(replaced.drift.kind, "linear");
  EXPECT_TRUE(replaced.drift.hidden.empty());
  EXPECT_EQ(replaced.latent_dim, 2);
  EXPECT_EQ(with({"model.drift.kind=neural"}, deck).model.drift.hidden, std::vector{8});
}

TEST(Overrides, ErrorsQuoteTheOverride) {
  EXPECT_TRUE(bad_override("train.steps", {"--set train.steps:", "key=value"}));
  EXPECT_TRUE(bad_override("=3", {"key=value"}));
  EXPECT_TRUE(bad_override("steps=3", {"--set steps=3:", "mean train.steps?"}));
  EXPECT_TRUE(bad_override("train.steps=many", {"\"many\"", "an integer"}));
  EXPECT_TRUE(bad_override("train.steps=1\nseed=2", {"an integer"}));
  EXPECT_TRUE(bad_override("train.batch=inf", {"finite"}));
  EXPECT_TRUE(bad_override("data.path=", {"a file's name"}));
  EXPECT_TRUE(bad_override("data.path=''", {"a file's name"}));
  EXPECT_TRUE(bad_override("data.path=[a.csv,b.csv]", {"shell"}));
  EXPECT_TRUE(bad_override("model.drift={kind=linear}", {"shell"}));
}

using DeckFile = Reader;

TEST_F(DeckFile, PathsAreRelativeToTheDeckButNotInAnOverride) {
  const auto deck = write("a.toml", "data.path = ['a.csv', '/b.csv']");
  EXPECT_EQ(read_options(deck).data.path, (Paths{folder / "a.csv", "/b.csv"}));
  EXPECT_EQ(read_options(deck, {"data.path=c.csv"}).data.path, Paths{"c.csv"});
}

TEST_F(DeckFile, ReadsWhatWindowsSaves) {
  EXPECT_EQ(read_options(write("A.TOML", "\xEF\xBB\xBF[train]\r\nsteps = 5\r\n")).train.steps, 5);
}

TEST_F(DeckFile, AnEmptyDeckHasTheDefaults) {
  EXPECT_EQ(deck_entries(read_options(write("a.toml", ""))), deck_entries({}));
}

TEST_F(DeckFile, AnyOtherFileIsData) {
  const Options given = read_options("in/a.csv", {"train.seed=4"});
  EXPECT_EQ(given.data.path, Paths{"in/a.csv"});
  EXPECT_EQ(given.train.seed, 4);
}

TEST_F(DeckFile, RefusesAMissingDeckAndAFolder) {
  const auto deck = folder / "a.toml";
  EXPECT_TRUE(refuses([&] { return read_options(deck); }, {"a.toml", "No such file"}));
  std::filesystem::create_directory(deck);
  EXPECT_TRUE(refuses([&] { return read_options(deck); }, {"a.toml is a folder"}));
}

}  // namespace
}  // namespace hsde
