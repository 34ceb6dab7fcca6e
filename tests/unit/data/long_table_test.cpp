// Tables with a row for each value.

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

class LongTable : public Reader {
 protected:
  LongTable() { options.variable = "species"; }
};

TEST_F(LongTable, IsTheWideTableInAnyOrderOfRows) {
  std::mt19937 random(4);
  std::string wide = "trial,time,1,2,10\n";
  std::vector<std::string> rows;
  for (int time = 0; time < 40; ++time) {
    wide += fmt::format("a,{}", time);
    for (const int species : {1, 2, 10}) {
      const auto count = species == 1 ? 1 + random() % 3 : random() % 3;
      wide += fmt::format(",{}", count);
      if (count > 0) rows.push_back(fmt::format("a,{},{}.0,{}\n", time, species, count));
    }
    wide += '\n';
  }
  std::ranges::shuffle(rows, random);
  std::string text = "trial,time,species,n\n";
  for (const std::string& row : rows) text += row;

  options.absent = "zero";
  const Series pivoted = read(text);
  options = {};
  const Series expected = read(wide);
  EXPECT_EQ(pivoted.channels, expected.channels);
  EXPECT_EQ(pivoted.time, expected.time);
  EXPECT_EQ(pivoted.values, expected.values);
}

TEST_F(LongTable, AsksWhatAnAbsentCellMeans) {
  const std::string text = "time,species,n\n0,fox,1\n0,NA,3\n1,fox,2\n2,NA,NA\n2,fox,4\n3,NA,5\n";
  EXPECT_TRUE(refused(text, {"line 4", "\"NA\"", "data.absent"}));
  options.absent = "missing";
  EXPECT_EQ(read(text).channels, (Names{"fox", "NA"}));
  EXPECT_EQ(values_of(read(text)), (Numbers{1, 3, 2, gap, 4, gap, gap, 5}));
  options.absent = "zero";
  EXPECT_EQ(values_of(read(text)), (Numbers{1, 3, 2, 0, 4, gap, 0, 5}));
}

TEST_F(LongTable, CountsZeroWhereOnlyOthersOrNoneWereSeen) {
  options.absent = "zero";
  options.channels = {"FOX", "lynx"};
  const std::string text = "time,species,n\n0,fox,1\n1,hare,2\n2,,\n";
  EXPECT_EQ(read(text).values, (Numbers{1, 0, 0, 0, 0, 0}));
  EXPECT_TRUE(mentions(notices, {"lynx"}));
  EXPECT_TRUE(refused(text + "3,,4\n", {"line 5", "no variable"}));
  options.channels = {"fix"};
  EXPECT_TRUE(refused(text, {"Did you mean \"fox\""}));
}

TEST_F(LongTable, MakesASecondRowOfARepeatedValue) {
  options.absent = "zero";
  const Series series = read("time,species,n\n0,a,1\n0,b,2\n0,a,3\n1,a,4\n");
  EXPECT_EQ(series.time, (Numbers{0, 0, 1}));
  EXPECT_EQ(values_of(series), (Numbers{1, 2, 3, gap, 4, 0}));
  EXPECT_TRUE(refused("site,time,species,n\nA,0,a,1\nB,0,a,2\n", {"data.trial = \"site\""}));
}

TEST_F(LongTable, TellsOfNamesThatLookAlike) {
  options.absent = "zero";
  read("trial,time,species,n\nnorth,0,red fox,1\nnorth.,1,Red\u00A0fox,2\n");
  EXPECT_TRUE(mentions(notices, {"separate trials", "separate variables"}));
}

TEST_F(LongTable, IsSuggestedForRepeatedTimes) {
  options = {};
  EXPECT_TRUE(refused("time,species,n\n0,a,1\n0,b,2\n", {"data.variable = \"species\""}));
}

TEST_F(LongTable, FindsTheValuesAndLeavesOutTheRest) {
  const std::string rows = "0,a,1,7,kg\n0,sky,blue,7,\n1,a,2,8,kg\n1,sky,grey,8,\n";
  EXPECT_EQ(read("time,species,value,depth,units\n" + rows).values, (Numbers{1, 2}));
  EXPECT_TRUE(mentions(notices, {"\"depth\", \"units\"", "\"sky\" (text)"}));
  const std::string unnamed = "time,species,mass,depth,units\n" + rows;
  EXPECT_TRUE(refused(unnamed, {"\"mass\"", "\"depth\"", "data.value"}));
  options.value = "mass";
  EXPECT_TRUE(refused(unnamed + "2,a,oops,9,kg\n", {"line 6, column 3", "oops"}));
}

TEST_F(LongTable, HasOneExposureATime) {
  options.exposure = "traps";
  options.absent = "zero";
  const std::string text = "time,species,n,traps\n0,a,1,5\n0,b,2,\n1,a,3,6\n2,,,0\n";
  const Series series = read(text);
  EXPECT_EQ(series.exposure, (Numbers{5, 6, 0}));
  EXPECT_EQ(values_of(series), (Numbers{1, 2, 3, 0, gap, gap}));
  EXPECT_TRUE(refused(text + "1,b,1,7\n", {"line 6", "line 4", "data.exposure"}));
}

TEST_F(LongTable, TakesInputsFromVariablesAndColumns) {
  options.inputs.columns = {"rain", "heat"};
  const Series series = read("time,species,n,heat\n0,a,1,5\n0,rain,7,5\n1,rain,8,\n2,a,2,6\n");
  EXPECT_EQ(series.inputs, (Names{"rain", "heat"}));
  EXPECT_EQ(values_of(series), (Numbers{1, gap, 2}));
  EXPECT_EQ(with_gaps(series.input_values), (Numbers{7, 5, 8, gap, gap, 6}));
  EXPECT_TRUE(refused("time,species,n,heat\n0,ran,1,5\n", {"data.inputs.columns", "\"ran\""}));
}

TEST_F(LongTable, RefusesAVastTableBeforeBuildingIt) {
  std::string text = "time,species,n\n";
  for (int row = 0; row < 15'000; ++row) text += fmt::format("{0},{0},1\n", row);
  options.absent = "zero";
  EXPECT_TRUE(refused(text, {"15000 rows by 15000 columns", "data.channels"}));
  options.channels = {"1:999999999"};
  EXPECT_TRUE(refused("time,species,n\n0,1,1\n", {"data.channels", "limit"}));
}

}  // namespace
}  // namespace hsde
