// From bytes to a table: dialects, layouts, cells and bad files.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "readers/table/text_file.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

TEST_F(Reader, ReadsATableHoweverItWasSaved) {
  for (const char* text : {
           "time,x,y\n0,1.5,-2\n0.5,2.5,30\n",
           "time,x,y\r0,1.5,-2\r0.5,2.5,30",
           "\xEF\xBB\xBFtime,x,y\r\n0,1.5,-2\r\n0.5,2.5,30\r\n",
           "time;x;y\n0;1,5;-2\n0,5;2,5;30\n",
           "sep=;\ntime;x;y\n0;1.5;-2\n0.5;2.5;30\n",
           "time|x|y\n0|1.5|-2\n0.5|2.5|30\n",
           "time x y\n0 1,5 -2\n0,5 2,5 30\n",
           "  time   x \t y\n  0    1.5  -2 \n 0.5\t2.5  30\n",
           "time,\tx,\ty\n0,\t1.5,\t-2\n0.5,\t2.5,\t30\n",
           "\" TIME \",\"x\",\"y\"\n\"0\",\"1,5\",\"-2\"\n\"0,5\",\"2,5\",\"30\"\n",
           "time,x,y\n0,+1.5,\u22122\n.5,25e-1,3.0D+01\n",
           "time,x,y\n0,1.5,-2,\n0.5,2.5,30,\n",
           "time,x,y,\n0,1.5,-2\n0.5,2.5,30\n",
           ",,,\n,time,x,y\n,0,1.5,-2\n,0.5,2.5,30\n",
           "\"\",time,x,y\n1,0,1.5,-2\n2,0.5,2.5,30\n",
           "# time x y\n0 1.5 -2\n0.5 2.5 30\n",
           "# time in seconds\n# Columns: t x y\n# s m m\n#\n0 1.5 -2\n0.5 2.5 30\n",
           "# s,x,y\n0 1.5 -2\n0.5 2.5 30\n",
           "#! FIELDS time x y\n#! SET min_x -pi\n0 1.5 -2\n0.5 2.5 30\n",
           "# Column 1: age\n# Column 2: x\n# Column 3: y\n0 1.5 -2\n0.5 2.5 30\n",
           "#,time,x,y\n7,0,1.5,-2\n8,0.5,2.5,30\n",
           "2024-01-31\nGain,0.5,0.5\ntime,x,y,Comment\n0,1.5,-2\n0.5,2.5,30\n",
           "Run 7, by \"us\"\nOn,2024-01-31\n\ntime,x,y\n0,1.5,-2\n# it's \"odd\n,,\n0.5,2.5,30\n",
           "Lake,,\ntime,x,y\ns,m,m\n0,1.5,-2\n0.5,2.5,30\nTotal,4,28\n,,\nSource: us,,\n",
           "time,x,note,y\n0,1.5,\"a; b,\n# \"\"c\"\"\",-2\n0.5,2.5,ok,30\n",
       }) {
    SCOPED_TRACE(text);
    const Series series = read(text);
    EXPECT_EQ(series.channels, (Names{"x", "y"}));
    EXPECT_EQ(series.time, (Numbers{0, 0.5}));
    EXPECT_EQ(series.values, (Numbers{1.5, -2, 2.5, 30}));
    EXPECT_EQ(series.trials, Names{"0"});
    EXPECT_EQ(series.trial, (std::vector<std::int64_t>{0, 0}));
  }
}

TEST_F(Reader, RandomTablesSurviveRandomDialectsExactly) {
  std::mt19937 random(1);
  const auto pick = [&](auto... choices) {
    return std::string(std::array{choices...}[random() % sizeof...(choices)]);
  };
  for (int round = 0; round < 300; ++round) {
    const std::string delimiter = pick(",", ", ", ";", "\t", " ", "   ");
    const std::string end = pick("\n", "\r\n", "\r");
    const std::string quote = pick("", "", "\"");
    const char mark = delimiter[0] != ',' && random() % 2 == 0 ? ',' : '.';
    const auto number = [&](double value) {
      std::string cell = fmt::format("{}", value);
      std::ranges::replace(cell, '.', mark);
      return quote + cell + quote;
    };
    const unsigned columns = 1 + random() % 5;
    const unsigned rows = 3 + random() % 20;

    std::string text = pick("", "\xEF\xBB\xBF") + pick("", "# a, b; c", "Measurements") + end;
    if (random() % 2 == 0) {
      text += "Time";
      for (unsigned c = 0; c < columns; ++c) text += fmt::format("{}y{}", delimiter, c);
    }
    Numbers times;
    Numbers values;
    for (unsigned r = 0; r < rows; ++r) {
      text += end + (random() % 8 == 0 ? end : "") + number(times.emplace_back(0.25 * r));
      for (unsigned c = 0; c < columns; ++c) {
        const double scale = std::pow(10.0, static_cast<int>(random() % 21) - 10);
        const bool missing = r > 1 && random() % 5 == 0;
        values.push_back(missing ? gap : std::normal_distribution(0.0, scale)(random));
        text += delimiter + (missing ? pick("NA", "nan", "n/a", "\"\"") : number(values.back()));
      }
    }
    SCOPED_TRACE(text);
    const Series series = read(text);
    ASSERT_EQ(series.time, times);
    ASSERT_EQ(values_of(series), values);
  }
}

TEST_F(Reader, NamesColumnsWithoutAHeaderByNumber) {
  EXPECT_EQ(read("0\t1\t5\n1\t2\t6\n").channels, (Names{"column 2", "column 3"}));
}

TEST_F(Reader, TakesNumbersAndNaForNamesInAHeader) {
  const Series series = read("time,NA,450\n0,1,NA\n1,2,3\n2,NA,4\n");
  EXPECT_EQ(series.channels, (Names{"NA", "450"}));
  EXPECT_EQ(values_of(series), (Numbers{1, gap, 2, 3, gap, 4}));
}

TEST_F(Reader, KnowsTheSpellingsOfAMissingValue) {
  for (const char* cell : {"", " ", "NA", "NaN", "-nan", "N/A", "#N/A", "null", "None", "-", "?"}) {
    EXPECT_EQ(values_of(read(fmt::format("x,time\n{},0\n1,1\n2,2\n", cell))), (Numbers{gap, 1, 2}))
        << cell;
  }
}

TEST_F(Reader, TellsOfAHeaderThatMayBeADamagedRow) {
  EXPECT_EQ(read("oops,0.5\n1,0.7\n2,0.9\n").time, (Numbers{1, 2}));
  EXPECT_TRUE(mentions(notices, {"line 1", "header"}));
}

TEST_F(Reader, ReportsTheLinesThatItSkips) {
  read("Lake\ntime,x\ns,m\n0,1\n1,2\nSource: us\n");
  EXPECT_TRUE(mentions(notices, {"line 1", "above", "line 3", "below the header", "line 6"}));
}

TEST_F(Reader, RefusesABadCellByLineAndColumn) {
  EXPECT_TRUE(refused("# c\r\n\r\ntime,x\r\n0,oops\r\n1,2\r\n2,2\r\n",
                      {"table.csv, line 4, column 2 (\"x\")", "\"oops\"", "NaN"}));
  EXPECT_TRUE(refused("time,n,x\n0,\"a\nb\",1\n1,c,-Inf\n", {"line 4, column 3", "infinite"}));
  EXPECT_TRUE(refused("time,x\n0,1\n1,1e999\n", {"line 3", "infinite"}));
  EXPECT_TRUE(refused("time,x\n#DIV/0!,1\n1,2\n2,3\n", {"line 2, column 1", "#DIV/0!"}));
  EXPECT_TRUE(refused("O.1,1.5,2.5\n1,2.5,3\n2,3.5,4\n", {"line 1, column 1"}));
}

TEST_F(Reader, RefusesWhatMayBeAThousandsSeparator) {
  EXPECT_TRUE(refused("time\tx\n0\t1,120\n1\t963\n", {"line 2", "thousands"}));
  EXPECT_TRUE(refused("time;x\n0;1.120\n1;963\n", {"line 2", "thousands"}));
  EXPECT_TRUE(refused("time,x,y\n0,\"1,120.5\",1\n1,\"2,000.5\",2\n", {"line 2", "thousands"}));
}

TEST_F(Reader, RefusesRaggedTables) {
  EXPECT_TRUE(refused("time,x,y\n0,1,2\n1,2,3\n2,3", {"line 4, column 3", "2 field"}));
  EXPECT_TRUE(refused("time,x\n0,1,9\n1,2\n2,3\n", {"line 2, column 3", "3 field"}));
  EXPECT_TRUE(refused("time,x\n0,1,2\n1,2,3\n", {"line 1", "header has 2"}));
  EXPECT_TRUE(refused("time (s) x\n0 1\n1 2\n", {"line 1", "header has 3", "quotes"}));
  EXPECT_TRUE(refused("time,x\n0,1\n1,\"2\n2,3\n", {"line 3", "quote"}));
}

TEST_F(Reader, RefusesWhatIsNoTable) {
  EXPECT_TRUE(refused("", {"table.csv", "empty"}));
  EXPECT_TRUE(refused("time,x\n", {"no rows"}));
  EXPECT_TRUE(refused(std::string("\xFF\xFEt\0,\0x\0", 8), {"UTF-16", "UTF-8"}));
  EXPECT_TRUE(refuses([&] { return read_files({folder}); }, {"folder"}));
  EXPECT_TRUE(refuses([&] { return read_files({folder / "absent.csv"}); }, {"absent.csv"}));
  EXPECT_TRUE(refuses([&] { return read_files({}); }, {"data.path"}));
}

TEST_F(Reader, RefusesTooMuchTextBeforeReadingIt) {
  const auto path = write("sparse.csv", "");
  std::filesystem::resize_file(path, max_text_bytes / 2 + 1);
  EXPECT_TRUE(refuses([&] { return read_files({path, path}); }, {"2 GiB", "HDF5"}));
}

TEST_F(Reader, LoadsThePublicDataUnedited) {
  const char* const root = std::getenv("HSDE_DATA_DIR");
  if (root == nullptr) GTEST_SKIP() << "HSDE_DATA_DIR is not set";
  const struct {
    const char* file;
    std::size_t rows, channels;
    bool dated;
  } tables[] = {{"C1.csv", 366, 5, false},          {"ElNino_data.csv", 1518, 2, false},
                {"nile.csv", 100, 1, false},        {"co2.csv", 2284, 1, true},
                {"head_nb1.csv", 644, 1, true},     {"rain_nb1.csv", 13454, 1, true},
                {"evap_nb1.csv", 13476, 1, true},   {"rodents_controls.csv", 567, 22, false},
                {"vonKarman_a.dat", 3000, 9, false}};
  for (const auto& table : tables) {
    SCOPED_TRACE(table.file);
    const Series series = read_files({std::filesystem::path(root) / table.file});
    EXPECT_EQ(series.time.size(), table.rows);
    EXPECT_EQ(series.channels.size(), table.channels);
    EXPECT_EQ(series.dated, table.dated);
    EXPECT_TRUE(std::ranges::is_sorted(series.time));
  }
  const Series weekly = read_files({std::filesystem::path(root) / "co2.csv"});
  EXPECT_EQ(weekly.time.back() - weekly.time.front(), 7 * 2283);
  EXPECT_EQ(std::ranges::count(values_of(weekly), gap), 59);
}

}  // namespace
}  // namespace hsde
