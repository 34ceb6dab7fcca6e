// Lists of events, counted in bins.

#include <fmt/format.h>

#include <random>

#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

class Events : public Reader {
 protected:
  Events() {
    options.bin = 1;
    options.start = {0};
    options.end = {2.5};
  }
};

TEST_F(Events, AreCountedAndAPartialBinHasItsOwnExposure) {
  const Series series = read("neuron,time\nb,2.5\na,1\nb,0\na,1.5\na,-1\nb,3\n");
  EXPECT_EQ(series.channels, (Names{"b", "a"}));
  EXPECT_EQ(series.time, (Numbers{0.5, 1.5, 2.25}));
  EXPECT_EQ(series.exposure, (Numbers{1, 1, 0.5}));
  EXPECT_EQ(series.values, (Numbers{1, 0, 0, 2, 1, 0}));
  EXPECT_TRUE(mentions(notices, {"line 6", "2 event(s)"}));
}

TEST_F(Events, OnTheTicksOfAClockAgreeWithIntegerBinning) {
  std::mt19937 random(5);
  for (const double origin : {0.0, -7.3, 1.7e9}) {
    constexpr unsigned ticks = 3000;  // of 1/30, and three to a bin
    Numbers expected(ticks / 3);
    std::string text;
    for (int event = 0; event < 5000; ++event) {
      const auto tick = random() % ticks;
      ++expected[tick / 3];
      text += fmt::format("{}\n", origin + static_cast<double>(tick) / 30);
    }
    options.bin = 0.1;
    options.start = {origin};
    options.end = {origin + 100};
    const Series series = read(text);
    EXPECT_EQ(series.values, expected) << origin;
    EXPECT_EQ(series.exposure, Numbers(expected.size(), 0.1)) << origin;
  }
}

TEST_F(Events, OfASilentUnitOrTrialCountZero) {
  options.end = {1};
  const std::string text = "trial,unit,time\nA,3,0.5\nB,1,0.5\nB,4,\nC,NA,NA\n";
  const Series series = read(text);
  EXPECT_EQ(series.trials, (Names{"A", "B", "C"}));
  EXPECT_EQ(series.channels, (Names{"1", "3", "4"}));
  EXPECT_EQ(series.values, (Numbers{0, 1, 0, 1, 0, 0, 0, 0, 0}));

  EXPECT_EQ(read("unit,time\na,\nb,0.5\nc,\nSorted by hand,\n").values, (Numbers{0, 1, 0}));

  options.channels = {3, "1:2"};
  EXPECT_EQ(read(text).channels, (Names{"3", "1", "2"}));
  EXPECT_EQ(read(text).values, (Numbers{1, 0, 0, 0, 1, 0, 0, 0, 0}));
  options.channels = {1, "1"};
  EXPECT_TRUE(refused(text, {"twice"}));
}

TEST_F(Events, TellTheUnitFromTheTimeWithoutAHeader) {
  for (const char* text :
       {"10.0 0.5\n2.0 1.5\n", "0.5,10\n1.5,2\n", "1.0e+01 5e-01\n2.0e+00 1.5\n"}) {
    const Series series = read(text);
    EXPECT_EQ(series.channels, (Names{"2", "10"})) << text;
    EXPECT_EQ(series.values, (Numbers{0, 1, 1, 0, 0, 0})) << text;
  }
  EXPECT_TRUE(refused("1 2\n2 1\n", {"data.time", "data.unit"}));
  EXPECT_TRUE(refused("1 1 0.5\n2 1 1.5\n", {"could be the unit", "data.unit"}));
  options.unit = 1;
  EXPECT_EQ(read("1 2\n2 1\n").values, (Numbers{0, 0, 0, 1, 1, 0}));
}

TEST_F(Events, LieBetweenEndsFromTheDeckAColumnOrThemselves) {
  const std::string text = "trial,time\nA,0.5\nA,1\nB,10\nB,12\n";
  options.start = {0, 10};
  options.end = {1, 12};
  EXPECT_EQ(read(text).time, (Numbers{0.5, 10.5, 11.5}));
  options.end = {1, 2, 3};
  EXPECT_TRUE(refused(text, {"2 trial(s)", "data.end"}));
  options.end = {5};
  EXPECT_TRUE(refused(text, {"\"B\"", "leaves no time"}));

  options.start = options.end = {};
  EXPECT_TRUE(refused(text, {"overstate", "data.start", "data.end"}));
  std::string many = text;
  for (int event = 0; event < 60; ++event) many += "B,11\n";
  EXPECT_EQ(read(many).exposure, (Numbers{0.5, 1, 1}));
  EXPECT_TRUE(mentions(notices, {"data.start", "data.end"}));
  EXPECT_TRUE(refused(text + "C,\n", {"\"C\" has no event"}));

  const std::string ends = "trial,start,stop,time\nA,0,2,0.5\nB,5,6,\n";
  EXPECT_EQ(read(ends).time, (Numbers{0.5, 1.5, 5.5}));
  EXPECT_TRUE(mentions(notices, {"1 row(s) have no time"}));
  EXPECT_TRUE(refused(ends + "A,0,3,1\n", {"line 4, column 3", "data.trial"}));
}

TEST_F(Events, MayHaveDates) {
  const Series series = read("date,kind\n1970-01-01 06:00,quake\n1970-01-02 23:00,quake\n");
  EXPECT_TRUE(series.dated);
  EXPECT_EQ(series.channels, Names{"quake"});
  EXPECT_EQ(series.values, (Numbers{1, 1, 0}));
}

TEST_F(Events, AreRefusedWithoutAUnitOrOutsideEveryTrial) {
  EXPECT_TRUE(refused("unit,time\na,1\n,2\n", {"line 3", "no unit"}));
  EXPECT_TRUE(refused("unit,time\n1,1\nNA,2\n", {"line 3", "no unit"}));
  EXPECT_TRUE(refused("unit,time\na,1\na,soon\n", {"line 3, column 2", "soon"}));
  EXPECT_TRUE(refused("unit,time\na,1000\n", {"no event between", "data.end"}));
}

TEST_F(Events, RefuseTooManyBinsBeforeMakingThem) {
  const std::string text = "unit,time\n1,1\n";
  for (const double bin : {1e-7, 1e-300, 5e-324}) {
    options.bin = bin;
    EXPECT_TRUE(refused(text, {"data.bin", "limit"})) << bin;
  }
  options.bin = 1e-6;
  options.channels = {"1:100"};
  EXPECT_TRUE(refused(text, {"data.bin", "limit", "100 columns"}));
  options.start = {1e15};
  options.end = {1e15 + 1};
  EXPECT_TRUE(refused(text, {"rounding"}));
}

}  // namespace
}  // namespace hsde
