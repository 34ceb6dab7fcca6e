// Files as loggers, solvers and statistics programs save them. tests/files imitates such, with
// invented values.

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "base/spelling.hpp"
#include "data/dates.hpp"
#include "deck/deck.hpp"
#include "readers/table/text_file.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

struct SavedFile {
  const char* names;  // several are parted by a space
  const char* deck;   // the [data] table
  const char* reading;
  const char* notice = "";
};

constexpr SavedFile saved_files[] = {
    {"rownames.csv", "", "12 of voles|owls in 1, 1990 to 2001"},
    {"quarters.csv", "", "12 of wool|timber in 1, 1980-01-01 to 1982-10-01"},
    {"toa5_record.dat", "",
     "12 of WaterT_Avg|Light_Avg in 1, 2022-07-03T10:00:00 to 2022-07-03T12:45:00"},
    {"hobo_pm_ignored.csv", "time_format = '%m/%d/%y %H:%M:%S %p'",
     "12 of Temp in 1, 2021-05-20T08:00:00 to 2021-05-20T19:00:00"},
    {"gromacs_3.xvg", "", "12 of Potential|Kinetic En.|Total Energy in 1, 0 to 22"},
    {"fluent_rfile.out", "", "12 of drag|lift in 1, 0 to 0.55"},
    {"labview_x.lvm", "", "12 of Force|Accel in 1, 0 to 0.11"},
    {"ndbc_parts.txt", "missing = [99]",
     "12 of WSPD|WVHT in 1, 2020-03-31T19:00:00 to 2020-04-01T06:00:00"},
    {"year_month_day.csv", "", "12 of flow in 1, 2019-12-26 to 2020-01-06"},
    {"date_and_time_columns.csv", "",
     "12 of T|RH in 1, 2023-03-14T18:00:00 to 2023-03-15T05:00:00"},
    {"windows_1252.csv", "encoding = 'windows-1252'",
     "12 of Temperatur (°C)|Feuchte (%) in 1, 2023-03-14T18:00:00 to 2023-03-15T05:00:00"},
    {"utf16.txt", "encoding = 'UTF-16'", "12 of T|RH in 1, 0 to 11"},
    {"date_and_hour.csv", "",
     "12 of rentals|temp in 1, 2023-03-14T18:00:00 to 2023-03-15T05:00:00"},
    {"day_and_hhmm.csv", "time = ['day', 'time']",
     "12 of temp in 1, 346.9583333333333 to 347.03472222222223"},
    {"stars_missing.csv", "missing = ['***']", "12 of north|south in 1, 1950 to 1961"},
    {"below_limit.csv", "missing = ['BLQ', '<0.05']", "10 of conc in 1, 0 to 9"},
    {"sentinel_99.csv", "", "12 of wind|wave in 1, 0 to 11"},
    {"nonmem.csv", "trial = 'ID'\nchannels = ['DV']", "12 of DV in 3, 1.1 to 8.3", "doses are not"},
    {"nonmem_bare.csv", "", "12 of DV in 3, 1.1 to 8.3", "\"id\" is a trial"},
    {"subjects_distinct_times.csv", "", "12 of conc in 3, 1.13 to 8.39", "\"subject\" is a trial"},
    {"clock_falls_back.csv", "", "12 of temp in 1, 2023-10-29 to 2023-10-29T04:30:00",
     "line 8: the time steps back"},
    {"two_clocks_side_by_side.csv", "time = 'time_u'", "12 of u|v in 1, 0.32 to 3.52",
     "\"time_v\" (a second clock"},
    {"two_clocks_u.csv two_clocks_v.csv", "", "24 of u|v in 1, 0.25 to 4.54", "side by side"}};

std::filesystem::path saved(const std::string& name) {
  return std::filesystem::path(HSDE_SOURCE_DIR) / "tests/files" / name;
}

/// The rows with a value, the channels, the number of trials, and the first and last time.
std::string reading_of(const Series& series) {
  Numbers times;
  for (std::size_t row = 0; row < series.time.size(); ++row) {
    const auto values =
        std::span(series.values).subspan(row * series.channels.size(), series.channels.size());
    if (std::ranges::any_of(values, [](double v) { return !std::isnan(v); }))
      times.push_back(series.time[row]);
  }
  return fmt::format("{} of {} in {}, {} to {}", times.size(), fmt::join(series.channels, "|"),
                     series.trials.size(), format_time(std::ranges::min(times), series.dated),
                     format_time(std::ranges::max(times), series.dated));
}

/// The same table with `delimiter` between its fields. Comments and quoted text stay as they are.
std::string with_delimiter(const std::string& text, const std::string& delimiter) {
  const char own = find_delimiter(text);
  const std::regex gap_between(own == ' ' ? R"( +(?=([^"]*"[^"]*")*[^"]*$))" : std::string(1, own));
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string line(own == ' ' ? trim(take_line(rest)) : take_line(rest));
    changed +=
        (line.starts_with('@') ? line : std::regex_replace(line, gap_between, delimiter)) + '\n';
  }
  return changed;
}

std::vector<std::string> variants_of(const std::string& text) {
  std::string capitals = text;
  for (char& letter : capitals)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return {with_delimiter(text, "\t"),
          with_delimiter(text, ";"),
          with_delimiter(text, "|"),
          find_delimiter(text) == ';' ? text : with_delimiter(text, ","),
          std::regex_replace(text, std::regex("\r?\n"), "\r\n"),
          std::regex_replace(text, std::regex("\r?\n"), "\r"),
          lower_case(text),
          capitals};
}

TEST_F(Reader, ReadsFilesAsTheyWereSavedAndWithOtherSeparatorsLineEndsAndCase) {
  for (const SavedFile& file : saved_files) {
    SCOPED_TRACE(file.names);
    options = parse_deck(std::string("[data]\n") + file.deck, "deck").data;
    std::vector<std::filesystem::path> paths;
    std::istringstream names(file.names);
    for (std::string name; names >> name;) paths.push_back(saved(name));
    const Series series = read_files(paths);
    EXPECT_EQ(reading_of(series), file.reading);
    EXPECT_TRUE(mentions(lower_case(notices), {file.notice}));

    for (const std::string& text :
         variants_of(read_text_file(paths[0], std::exchange(options.encoding, {})))) {
      SCOPED_TRACE(text);
      paths[0] = write("variant", text);
      const Series variant = read_files(paths);
      EXPECT_EQ(lower_case(reading_of(variant)), lower_case(file.reading));
      EXPECT_EQ(variant.time, series.time);
      EXPECT_EQ(values_of(variant), values_of(series));
      EXPECT_TRUE(mentions(lower_case(notices), {file.notice}));
    }
  }
}

TEST_F(Reader, NamesTheKeyThatASavedFileNeeds) {
  for (const auto& [name, remedy] : {std::pair{"windows_1252.csv", "data.encoding"},
                                     {"utf16.txt", "data.encoding"},
                                     {"day_and_hhmm.csv", R"(data.time = ["day", "time"])"},
                                     {"stars_missing.csv", R"(data.missing = ["***"])"},
                                     {"below_limit.csv", "data.missing"},
                                     {"two_clocks_side_by_side.csv", "data.time"}}) {
    EXPECT_TRUE(refuses([&, name = name] { return read_files({saved(name)}); }, {name, remedy}));
  }
  options.encoding = "latin-0.5";
  EXPECT_TRUE(refused("time,x\n0,1\n", {"data.encoding", "latin-0.5"}));
}

TEST_F(Reader, JoinsThePartsOfADate) {
  options.channels = {"x"};
  for (const auto& [text, date] :
       {std::pair{"x,day,month,year\n1,2,3,2020", "2020-03-02"},
        {"year,month,x\n2020.0,Mar,1", "2020-03-01"},
        {"year,quarter,x\n2020,Q3,1", "2020-07-01"},
        {"when,x\nQ4 2020,1", "2020-10-01"},
        {"year,doy,hhmm,x\n2020,61,2400,1", "2020-03-02"},
        {"year,month,day,min,x\n2020,3,2,5,1", "2020-03-02"},
        {"date,sunrise,x\n2020-03-02,06:10,1", "2020-03-02"},
        {"date,hour,minute,sec,x\n20200302,1,2,3.5,1", "2020-03-02T01:02:03.500"},
        {"Time,Date,x\n6:30 pm,3/22/2020,1", "2020-03-22T18:30:00"},
        {"Datum;Zeit;x\n02.03.2020;18.00.00;1\n02.03.2020;19.00.00;1", "2020-03-02T18:00:00"}}) {
    EXPECT_EQ(format_time(read(text).time[0], true), date) << text;
  }
  EXPECT_TRUE(refused("year,month,day,x\n2020,2,28,1\n2020,2,30,1\n", {"line 3", "2020 2 30"}));
  const std::string ambiguous = "Date,Hour,x\n01/02/2020,5,1\n";
  EXPECT_TRUE(refused(ambiguous, {"\"%d/%m/%Y %H\""}));
  options.time_format = "%d/%m/%Y %H";
  EXPECT_EQ(format_time(read(ambiguous).time[0], true), "2020-02-01T05:00:00");
  options.time_format.reset();
  options.channels = {4};
  options.time = std::vector<Column>{1, 2, 3};
  EXPECT_EQ(format_time(read("2020 3 2 1\n").time[0], true), "2020-03-02");
}

TEST_F(Reader, KnowsTheCodesOfFractionsAndOfSecondsSince1970) {
  options.channels = {"x"};
  for (const auto& [format, cell] : {std::pair{"%Y-%m-%d %H:%M:%S.%f", "2020-03-02 18:00:00.250"},
                                     {"%d.%m.%y %H:%M:%S,%f", "02.03.20 18:00:00,25"},
                                     {"%F %T %p", "2020-03-02 06:00:00.25 PM"},
                                     {"%s", "1583172000.25"}}) {
    options.time_format = format;
    EXPECT_EQ(format_time(read(fmt::format("time\tx\n{}\t1\n", cell)).time[0], true),
              "2020-03-02T18:00:00.250");
  }
}

TEST_F(Reader, NeverSortsTimesThatStepBackWithoutAWord) {
  EXPECT_TRUE(
      refused("tank,time,x\n1,0,1\n1,2,3\n2,1,4\n2,3,2\n", {"line 4", "data.trial = \"tank\""}));
  read("time,x\n0,1\n2,3\n1,4\n3,2\n");
  EXPECT_TRUE(mentions(notices, {"line 4", "from 2 to 1"}));
  read("time,x\n3,1\n2,3\n1,4\n");
  EXPECT_EQ(notices, "");
}

TEST_F(Reader, LeavesOutCountersClocksAndIdsWhateverTheirNames) {
  std::string text = "trial,time,n,ticks,weight,sensor_id,T,x\n";
  for (int row = 0; row < 30; ++row) {
    const int time = row * row;
    text += fmt::format("{},{},{},{},{},{},{},{}\n", row / 10, time, 10 * (row % 20),
                        1000 * time + 5, 60 + row / 10, row % 3, std::sqrt(row), row * row % 7);
  }
  EXPECT_EQ(read(text).channels, (Names{"T", "x"}));
  options.channels = {"n"};
  EXPECT_EQ(read(text).channels, Names{"n"});
}

TEST_F(Reader, KeepsDosesAndCompartmentsApartFromObservations) {
  const std::string text = "TIME,AMT,CMT,DV\n0,100,1,0\n1,.,2,5\n1,.,3,7\n2,.,2,4\n2,.,3,8\n";
  EXPECT_TRUE(refused(text, {"data.variable = \"CMT\""}));
  options.variable = "CMT";
  options.value = "DV";
  options.absent = "missing";
  options.channels = {2, 3};
  EXPECT_EQ(values_of(read(text)), (Numbers{gap, gap, 5, 7, 4, 8}));
}

TEST_F(Reader, JoinsFilesOfOneChannelAtTheirCommonTimes) {
  const Series series =
      read_files({write("u.csv", "time,u\n0,1\n1,2\n"), write("v.csv", "t,v\n1,-3\n2,4\n")});
  EXPECT_EQ(series.time, (Numbers{0, 1, 2}));
  EXPECT_EQ(values_of(series), (Numbers{1, gap, 2, -3, gap, 4}));
}

TEST_F(Reader, ReadsALargeTableInPartsUnlessOneDiffers) {
  std::string text = "A title\ntrial,time,x,site\n";
  for (int row = 0; row < 30'000; ++row)
    text += fmt::format("{},{},{},somewhere\n{}", row / 7000, row % 7000, std::sin(row),
                        row % 9 == 0 ? "\n" : "");
  const Series whole = read(text);
  const auto read_parts = [&](Index parts) -> std::optional<Numbers> {
    Numbers values;
    for (Index part = 0; part < parts; ++part) {
      Names said;
      const auto series = read_table_part(options, part, parts, said);
      if (!series) return {};
      EXPECT_LT(std::ssize(series->time), 8000 + 30'000 / parts);
      EXPECT_EQ(fmt::format("{}", fmt::join(said, "")), notices);
      values.insert(values.end(), series->values.begin(), series->values.end());
    }
    return values;
  };
  EXPECT_EQ(read_parts(2), whole.values);
  EXPECT_EQ(read_parts(7), whole.values);
  for (const char* last : {"4,0,1,somewhere\n", "4,9999,oops,somewhere\n"}) {
    write("table.csv", text + last);
    EXPECT_FALSE(read_parts(3)) << last;
  }
}

}  // namespace
}  // namespace hsde
