// Seeded random damage to a file of each kind. A reader must give a sound series, or refuse by the
// file's name. HSDE_MUTATIONS sets the number of rounds for each kind.

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <random>

#include "data/inputs.hpp"
#include "deck/deck.hpp"
#include "readers/arrays/series_block.hpp"
#include "readers/formats.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

struct Sample {
  const char* name;
  const char* deck;  // the [data] table
  const char* text;
};

constexpr const char* forces =
    "# Forces\n# Time forces(pressure viscous) moment(pressure viscous)\n"
    "1\t((1 2 3) (4 5 6)) ((7 8 9) (1 2 3))\n2\t((2 2 3) (4 1 6)) ((7 8 9) (1 2 3e-2))\n";

constexpr std::array samples = {
    Sample{"dated", "", "trial,date,x\na,2020-01-01,1.5\na,2020-01-02 12:00,2\nb,2020-01-01,3\n"},
    Sample{"parts", "", "year,month,day,hour,x\n2020,1,31,23,1\n2020,2,1,0,2\n2020,2,1,1,4\n"},
    Sample{"listed", "time = [1, 2]", "day,time,x\n1,2350,1\n2,0,2\n2,10,4\n"},
    Sample{"legend", "", "@ xaxis label \"t\"\n@ s0 legend \"x\"\n0 1\n1 2\n2 4\n"},
    Sample{"doses", "missing = ['BLQ']", "ID,TIME,AMT,DV\n1,0,5,0\n1,1,0,2\n2,0,0,BLQ\n2,1,0,4\n"},
    Sample{"bare", "", "0 1\n1 2\n2 4\n"},
    Sample{"spreadsheet", "transform = 'log'",
           "Title;;\n\"time\";a;b\ns;m;m\n0,5;1,5;NA\n1;2;3\n2;\"4\";5\nTotal;7,5;8\n"},
    Sample{"steps", "time_step = 0.1\nchannels = ['a:b']", "a,b\n1,2\nNaN,NaN\n3,4\n"},
    Sample{"counts", "exposure = 'e'\ninputs.columns = ['u']\ninputs.interpolation = 'linear'",
           "trial,time,n,e,u\na,0,1,2,5\na,1,0,0,\na,2,3,1,6\nb,0,2,1,7\n"},
    Sample{"long", "variable = 'v'\nabsent = 'zero'\nexposure = 'e'\ninputs.columns = ['u']",
           "time,v,n,e\n0,a,1,2\n0,u,2,2\n0,a,3,2\n1,b,4,1\n2,,,1\n2,u,1,1\n"},
    Sample{"events", "bin = 0.25\nstart = 0\nend = 2", "1.0\t0.5\n1.0\t0.75\n3.0\t0.1\n2.0\t1.9\n"},
    Sample{"trials_of_events", "bin = 0.5\nchannels = ['1:3']",
           "trial,start,end,unit,time\na,0,2,1,0.5\na,0,2,3,1.5\nb,4,5.2,,\n"},
    Sample{"forces", "", forces},
    Sample{"totals", "channels = ['force_total_x']", forces},
    Sample{
        "probes", "",
        "# Probe 0 (1 0 0)\n# Probe 1 (2 0 0)\n# Time\n1 (1 2 3) 4\n2 (2 3 4) 5\n1.5 (0 1 2) 3\n"}};

int rounds() {
  const char* const wanted = std::getenv("HSDE_MUTATIONS");
  return wanted != nullptr ? std::stoi(wanted) : 300;
}

std::string mutate(std::string text, std::mt19937& random) {
  constexpr std::string_view letters = ",;|\t \n\r\"#-+./:()0123456789eaT\xFF\xC2";
  constexpr std::array words = {"1e308",      "-1e308",      "5e-324",   "1e999",
                                "nan",        "inf",         "NA",       "time",
                                "trial",      "\n\n",        "\u00A0",   "9007199254740993",
                                "2020-02-30", "99999-01-01", "# Time\n", "\xEF\xBB\xBF"};
  for (auto edits = 1 + random() % 4; edits > 0; --edits) {
    const std::size_t at = random() % (text.size() + 1);
    const std::size_t size = random() % 4;
    switch (random() % 8) {
      case 0:
        text.replace(at, size, words.at(random() % words.size()));
        break;
      case 1:
        text.insert(at, text.substr(random() % (text.size() + 1), 12 * size));
        break;
      case 2:
        text.erase(at, 8 * size * size);
        break;
      case 3:
        text.replace(at, 1, 1, static_cast<char>(random()));
        break;
      default:
        text.replace(at, size, 1, letters[random() % letters.size()]);
    }
  }
  return text;
}

class Mutation : public Reader, public ::testing::WithParamInterface<Sample> {
 protected:
  /// Calls `use` on each damaged text, and returns how many it took without a refusal.
  template <class Use>
  int count_accepted(Use use) {
    options = parse_deck(std::string("[data]\n") + GetParam().deck, "deck").data;
    std::mt19937 random(2);
    int accepted = 0;
    for (int round = 0; round < rounds() && !HasFailure(); ++round) {
      const std::string text = mutate(GetParam().text, random);
      SCOPED_TRACE(text);
      try {
        use(write("damaged/1/file.dat", text));
        ++accepted;
      } catch (const Error& error) {
        EXPECT_EQ(error.failure(), Failure::input);
        EXPECT_TRUE(mentions(error.what(), {"damaged"}));
      }
    }
    return accepted;
  }

  void expect_sound_inputs(const Series& series) const {
    Inputs inputs;
    inputs.held = options.inputs.interpolation == "hold";
    inputs.add(series, "damaged", options, [](const std::string&) {});
    inputs.merge_signals();
    for (const InputTrack& track : inputs.tracks) {
      EXPECT_EQ(track.values.size(), track.time.size() * inputs.names.size());
      EXPECT_EQ(std::ranges::adjacent_find(track.time, std::greater_equal{}), track.time.end());
      EXPECT_TRUE(std::ranges::all_of(track.values, [](double u) { return std::isfinite(u); }));
    }
  }

  void expect_sound(const Series& series) const {
    ASSERT_NO_THROW(check_series(series, "The series"));
    ASSERT_FALSE(series.time.empty());
    for (std::size_t cell = 0; cell < series.values.size(); ++cell) {
      ASSERT_FALSE(std::isinf(series.values[cell]));
      if (std::isnan(series.values[cell]) || series.exposure.empty()) continue;
      ASSERT_GT(series.exposure[cell / series.channels.size()], 0);
    }
    expect_sound_inputs(series);
  }
};

TEST_P(Mutation, OfDataIsReadSoundlyOrRefused) {
  write("damaged/0/file.dat", GetParam().text);
  const bool restarts = std::string_view(GetParam().text).starts_with('#');
  const auto use = [&](const std::filesystem::path& path) {
    expect_sound(read_files({path}));
    expect_sound(restarts ? read_files({folder / "damaged"})
                          : read_files({folder / "damaged/0/file.dat", path}));
  };
  EXPECT_GT(count_accepted(use), 0);
}

TEST_P(Mutation, OfAnInputFileIsReadSoundlyOrRefused) {
  count_accepted([&](const std::filesystem::path& path) {
    expect_sound_inputs(read_input_file(path, options, [](const std::string&) {}));
  });
}

INSTANTIATE_TEST_SUITE_P(Readers, Mutation, ::testing::ValuesIn(samples),
                         [](const auto& sample) { return sample.param.name; });

/// Adds a dataset, which now and then is left out, or has another shape or type or a wild number.
void add_damaged(hid_t file, const char* name, std::vector<hsize_t> shape, std::mt19937& random) {
  const auto rarely = [&] { return random() % 20 == 0; };
  if (rarely()) return;
  if (rarely()) shape.resize(random() % 4, 1);
  if (!shape.empty() && rarely()) shape[random() % shape.size()] = random() % 6;
  const std::array<double, 6> wild = {NAN, INFINITY, -1, 0, 1e308, 5e-324};
  std::vector<double> numbers(64);
  for (double& number : numbers) {
    number = rarely() ? wild.at(random() % wild.size()) : static_cast<double>(1 + random() % 9);
  }
  const hid_t text = H5Tcopy(H5T_C_S1);
  H5Tset_size(text, 8);
  const std::array types = {text, H5T_NATIVE_FLOAT, H5T_STD_U8LE, H5T_STD_I64BE, H5T_NATIVE_B8};
  const hid_t type = random() % 8 == 0 ? types.at(random() % types.size()) : H5T_NATIVE_DOUBLE;
  const hid_t space = H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr);
  const hid_t dataset = H5Dcreate2(file, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  EXPECT_GE(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()), 0);
  H5Dclose(dataset);
  H5Sclose(space);
  H5Tclose(text);
}

// Damage to the bytes would test the HDF5 library, so this is damage to the contents.
TEST_F(Reader, ADamagedHdf5SeriesIsReadSoundlyOrRefused) {
  std::mt19937 random(3);
  int accepted = 0;
  for (int round = 0; round < rounds(); ++round) {
    SCOPED_TRACE(round);
    options.path = {write("damaged.h5", "")};
    const hid_t file = H5Fcreate(options.path[0].c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    add_damaged(file, "values", {4, 2}, random);
    add_damaged(file, "channel", {2}, random);
    for (const char* name : {"time", "trial", "exposure"}) add_damaged(file, name, {4}, random);
    H5Fclose(file);
    try {
      const Series series = read_array_series(options, round % 5, 5);
      ASSERT_NO_THROW(check_series(series, "The series"));
      ++accepted;
    } catch (const Error& error) {
      ASSERT_EQ(error.failure(), Failure::input);
      ASSERT_TRUE(mentions(error.what(), {"damaged.h5"}));
    }
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace hsde
