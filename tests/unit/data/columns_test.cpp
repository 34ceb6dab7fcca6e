// From a table to a series: times, dates, trials, channels and transforms.

#include <array>
#include <ctime>
#include <random>

#include "data/dates.hpp"
#include "data/transform.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

TEST_F(Reader, FindsTheTime) {
  for (const char* text : {"x,Time (s)\n5,1\n4,2\n", "x,year\n5,1\n4,2\n", "n,x\n1,5\n2,4\n",
                           "T,time\n5,1\n4,2\n", "trial,n,x\na,1,5\na,2,4\n"}) {
    const Series series = read(text);
    EXPECT_EQ(series.time, (Numbers{1, 2})) << text;
    EXPECT_EQ(series.values, (Numbers{5, 4})) << text;
    EXPECT_FALSE(series.dated);
  }
}

TEST_F(Reader, RefusesToGuessTheTime) {
  EXPECT_TRUE(refused("a,b\n2,1\n1,2\n", {"does not rise", "data.time_step"}));
  EXPECT_TRUE(refused("a,b\n1,1\n1,2\n1,3\n2,1\n2,2\n", {"does not rise"}));
  EXPECT_TRUE(refused("day,hour,x\n1,1,5\n2,2,6\n", {"\"day\"", "\"hour\"", "data.time"}));
  EXPECT_TRUE(refused("n,reaction_time\n1,5\n2,4\n", {"reaction_time", "data.time"}));
  EXPECT_TRUE(refused("x\n1\n2\n", {"data.time_step"}));
  EXPECT_TRUE(refused("time,x\n0,1\n,2\n", {"line 3", "no time"}));
}

TEST_F(Reader, CountsTimeStepsWithinEachTrial) {
  options.time_step = 0.5;
  EXPECT_EQ(read("trial,x\na,1\nb,2\na,3\n").time, (Numbers{0, 0, 0.5}));
  const Series series = read("x\nNaN\n1\nNaN\n2\n");
  EXPECT_EQ(series.time, (Numbers{0, 0.5, 1, 1.5}));
  EXPECT_EQ(values_of(series), (Numbers{gap, 1, gap, 2}));
  read("x\n1\n\n2\n");
  EXPECT_TRUE(mentions(notices, {"blank lines"}));

  options.time_step = 0;
  EXPECT_TRUE(refused("x\n1\n2\n", {"data.time_step", "positive"}));
  options.time = 1;
  EXPECT_TRUE(refused("x\n1\n2\n", {"remove data.time."}));
}

TEST_F(Reader, ReadsDatesAsDays) {
  options.channels = {"x"};
  const std::pair<std::string, double> dates[] = {{"2000-01-31", 0},
                                                  {"20000131", 0},
                                                  {"2000/1/31", 0},
                                                  {"31.01.2000", 0},
                                                  {"31/01/2000", 0},
                                                  {"1/31/2000", 0},
                                                  {"31-Jan-2000", 0},
                                                  {"January 31, 2000", 0},
                                                  {"2000-01", -30},
                                                  {"2000-01-31 06:00", 0.25},
                                                  {"1/31/2000 6:00 PM", 0.75},
                                                  {"2000-01-31T12:00:00Z", 0.5},
                                                  {"2000-01-31T18:00:00+06:00", 0.5},
                                                  {"2000-01-31T06:00:00-0600", 0.5},
                                                  {"2000-01-31 00:00:00.25", 0.25 / 86400}};
  for (const auto& [date, offset] : dates) {
    SCOPED_TRACE(date);
    const Series series = read("date,x\n\"" + date + "\",1\n");
    EXPECT_TRUE(series.dated);
    EXPECT_DOUBLE_EQ(series.time[0], 10987 + offset);
  }
}

TEST_F(Reader, RefusesAmbiguousDatesUntilGivenTheirFormat) {
  const std::string text = "date,x\n01/01/1970,1\n02/01/1970,2\n";
  EXPECT_TRUE(refused(text, {"line 3", "data.time_format", "%d/%m/%Y", "%m/%d/%Y"}));
  EXPECT_EQ(read(text + "13/01/1970,3\n").time, (Numbers{0, 1, 12}));
  EXPECT_TRUE(refused("date,x\n01/02/03,1\n01/02/04,2\n", {"line 2", "data.time_format"}));
  EXPECT_TRUE(refused("date,x\n200101,1\n200102,2\n", {"line 2", "data.time_format"}));
  for (const std::string bad :
       {"2023-02-29", "2023-02-00", "2023-02-01 25:00", "2023-02-01x", "2023-02-01 12:00-"}) {
    EXPECT_TRUE(refused("date,x\n2023-01-01,1\n" + bad + ",2\n", {"line 3", bad}));
  }
  EXPECT_FALSE(read("20000131,1\n20000201,2\n").dated);
  EXPECT_TRUE(mentions(notices, {"%Y%m%d"}));

  options.time_format = "%m/%d/%Y";
  EXPECT_EQ(read(text).time, (Numbers{0, 31}));
  options.time_format = "%Y%m";
  EXPECT_EQ(read("date,x\n197001,1\n197002,2\n").time, (Numbers{0, 31}));
}

TEST(Dates, AgreeWithTheCLibrary) {
  std::mt19937 random(3);
  std::uniform_int_distribution<std::time_t> seconds(-5'000'000'000, 5'000'000'000);
  DateReader reader = std::move(DateReader::candidates("2000-01-31").at(0));
  for (int round = 0; round < 1000; ++round) {
    const std::time_t instant = seconds(random) | 1;  // never midnight
    std::tm parts{};
    std::array<char, 32> text{};
    std::strftime(text.data(), text.size(), "%FT%T", gmtime_r(&instant, &parts));
    const double days = static_cast<double>(instant) / 86400;
    ASSERT_EQ(format_time(days, true), text.data());
    ASSERT_NEAR(reader.read(text.data()).value(), days, 1e-10);
  }
}

TEST(Dates, AreNoLongerThanTheyNeedBe) {
  EXPECT_EQ(format_time(-1, true), "1969-12-31");
  EXPECT_EQ(format_time(0.25 / 86400, true), "1970-01-01T00:00:00.250");
  EXPECT_EQ(format_time(0.1, false), "0.1");
  EXPECT_EQ(format_time(1e300, true), "1e+300");
}

TEST_F(Reader, LeavesOutColumnsThatCannotBeChannels) {
  const std::string text = "time,note,x,dose,spare\n0,a,1,5,\n1,b,2,5,\n";
  EXPECT_EQ(read(text).channels, Names{"x"});
  EXPECT_TRUE(mentions(notices, {"\"note\" (text)", "\"dose\" (constant)", "\"spare\" (empty)"}));
  EXPECT_TRUE(refused("time,x\n0,1\n1,1\n", {"constant", "data.channels"}));

  options.channels = {"DOSE", 3};
  const Series series = read(text);
  EXPECT_EQ(series.channels, (Names{"dose", "x"}));
  EXPECT_EQ(series.values, (Numbers{5, 1, 5, 2}));
  EXPECT_EQ(notices, "");
}

TEST_F(Reader, RefusesChannelsThatItCannotFind) {
  const std::string text = "time,algae,x,x,y,Y\n0,1,2,3,4,5\n1,2,3,4,5,6\n";
  const std::pair<Column, const char*> cases[] = {{"alga", "Did you mean \"algae\""},
                                                  {7, "from 1 to 6"},
                                                  {"x", "columns 3 and 4"},
                                                  {"time", "serves as data.time"}};
  for (const auto& [column, message] : cases) {
    options.channels = {column};
    EXPECT_TRUE(refused(text, {"data.channels", message}));
  }
  options.channels = {"Y", "y"};
  EXPECT_EQ(read(text).values, (Numbers{5, 4, 6, 5}));
  options.channels = {"algae", 2};
  EXPECT_TRUE(refused(text, {"twice"}));
}

TEST_F(Reader, AsksForTheTrialWhenTimesRepeat) {
  const std::string text = "cage,time,x\nrat 2,0,1\nrat 1,0,2\nrat 2,1,3\n";
  EXPECT_TRUE(refused(text, {"line 3", "line 2", "data.trial = \"cage\""}));
  read("cage,time,x\n1,0,1\n2,0,3\n1,1,2\n2,1,4\n");
  EXPECT_TRUE(mentions(notices, {"data.trial"}));

  options.trial = "Cage";
  const Series series = read(text);
  EXPECT_EQ(series.trials, (Names{"rat 2", "rat 1"}));
  EXPECT_EQ(series.trial, (std::vector<std::int64_t>{0, 1, 0}));
  EXPECT_TRUE(refused(text + ",2,4\n", {"line 5", "no trial"}));
}

TEST_F(Reader, MakesATrialOfEachFile) {
  const auto a = write("a.csv", "time,x,y\n0,1,7\n1,2,7\n");
  const Series series = read_files(
      {a, write("a.txt", "Y\tX\tTime\n8\t3\t0\n"), write("a-2.csv", "time,x,y\n0,4,9\n")});
  EXPECT_EQ(series.trials, (Names{"a", "a-3", "a-2"}));
  EXPECT_EQ(series.trial, (std::vector<std::int64_t>{0, 0, 1, 2}));
  EXPECT_EQ(series.values, (Numbers{1, 7, 2, 7, 3, 8, 4, 9}));

  const auto with = [&](const char* text) { return read_files({a, write("b.csv", text)}); };
  EXPECT_EQ(with("trial,time,x,y\nu,0,1,2\n").trials, (Names{"a", "b/u"}));
  EXPECT_TRUE(refuses([&] { return with("time,y\n0,1\n"); }, {"b.csv", "\"x\""}));
  EXPECT_TRUE(refuses([&] { return with("time,x,y\n2000-01-01,1,2\n"); }, {"b.csv", "dates"}));
}

TEST_F(Reader, MindsTheDomainOnlyInsideTheWindows) {
  const std::string text = "time,x\n0,0\n1,1\n2,2\n";
  options.transform = "log";
  EXPECT_TRUE(refused(text, {"line 2, column 2", "log1p"}));
  options.windows = {{1, 2}};
  EXPECT_EQ(values_of(read(text)), (Numbers{gap, 0, std::log(2.0)}));
  options.windows = {{0, 1}};
  EXPECT_TRUE(refused(text, {"line 2"}));
}

TEST(Transform, IsUndoneAndKnowsItsDomain) {
  for (const char* name : {"none", "log", "log1p"}) {
    const Transform transform(name);
    for (const double x : {1e-20, 0.5, 1e9}) {
      EXPECT_NEAR(transform.undo(transform.apply(x)), x, 1e-14 * x) << name;
    }
    EXPECT_TRUE(transform.accepts(NAN));
    EXPECT_FALSE(transform.accepts(INFINITY));
  }
  EXPECT_TRUE(Transform("log1p").accepts(-0.5));
  EXPECT_FALSE(Transform("log1p").accepts(-1));
  EXPECT_TRUE(refuses([] { return Transform("ln"); }, {"data.transform", "\"log\""}));
}

}  // namespace
}  // namespace hsde
