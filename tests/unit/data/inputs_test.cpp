// Exposures, and known inputs on clocks of their own.

#include "data/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>

#include "readers/formats.hpp"
#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

TEST_F(Reader, ReadsAnExposureForEachRowWithCounts) {
  options.exposure = "traps";
  const std::string text = "time,traps,n\n0,4,1\n1,,\n2,0,0\n3,2,5\n";
  const Series series = read(text);
  EXPECT_EQ(series.channels, Names{"n"});
  EXPECT_EQ(values_of(series), (Numbers{1, gap, gap, 5}));
  EXPECT_EQ(with_gaps(series.exposure), (Numbers{4, gap, 0, 2}));
  for (const std::string bad : {"0", "-1", "", "inf"}) {
    EXPECT_TRUE(refused(text + "4," + bad + ",3\n", {"line 6, column 2", "exposure"})) << bad;
  }
}

class KnownInputs : public Reader {
 protected:
  [[nodiscard]] Inputs from_files(const std::map<std::string, std::string>& files, bool held) {
    Inputs inputs;
    inputs.held = held;
    for (const auto& [name, text] : files) {
      inputs.add(read_input_file(write(name, text), options, notify), name, options, notify);
    }
    inputs.merge_signals();
    return inputs;
  }

  Notify notify = [this](const std::string& notice) { notices += notice; };
  Trial trial{"A", {}, {}, 0};
};

/// The input `u` of a track, by the definition of InputTrack.
double value_at(const InputTrack& track, Index u, double time) {
  const Index width = std::ssize(track.values) / std::ssize(track.time);
  const Index i = std::ranges::upper_bound(track.time, time) - track.time.begin() - 1;
  const double here = track.values[i * width + u];
  if (track.held || i + 1 == std::ssize(track.time)) return here;
  return std::lerp(here, track.values[(i + 1) * width + u],
                   (time - track.time[i]) / (track.time[i + 1] - track.time[i]));
}

TEST_F(KnownInputs, KeepTheirValuesOnACommonClock) {
  std::mt19937 random(6);
  for (const bool held : {true, false}) {
    std::map<std::string, std::string> files;
    std::vector<InputTrack> given;
    for (const char* name : {"a", "b", "c"}) {
      InputTrack& track = given.emplace_back(InputTrack{{}, {}, held});
      for (int time = -1; time < 110; time += 1 + static_cast<int>(random() % 5)) {
        track.time.push_back(time);
        track.values.push_back(static_cast<double>(random() % 3));
        files[name].insert(0, fmt::format("{},{}\n", time, track.values.back()));
      }
      files[name].insert(0, fmt::format("time,{}\n", name));
    }
    const Inputs inputs = from_files(files, held);
    for (int quarter = 0; quarter <= 400; ++quarter) {
      for (Index u = 0; u < 3; ++u) {
        ASSERT_NEAR(value_at(*inputs.track_of(trial), u, quarter / 4.0),
                    value_at(given[u], 0, quarter / 4.0), 1e-13);
      }
    }
  }
}

TEST_F(KnownInputs, StampedAtTheEndActInThePeriodBefore) {
  options.inputs.stamped = "end";
  const Inputs inputs = from_files({{"rain.csv", "time,rain\n1,5\n2,0\n3,0\n5,7\n"}}, true);
  for (const auto& [time, rain] :
       {std::pair{0.0, 5}, {0.9, 5}, {1.1, 0}, {2.9, 0}, {3.1, 7}, {5.0, 7}}) {
    EXPECT_EQ(value_at(*inputs.track_of(trial), 0, time), rain) << time;
  }
}

TEST_F(KnownInputs, MustCoverTheTrial) {
  const Inputs inputs = from_files({{"rain.txt", "0 1\n1 NaN\n5 2\n9 NaN\n"}}, true);
  inputs.check_cover(trial, 0, std::nextafter(5.0, 6.0), false);
  for (const auto& span : {std::pair{-0.01, 5.0}, {0.0, 5.01}}) {
    EXPECT_TRUE(refuses([&] { inputs.check_cover(trial, span.first, span.second, false); },
                        {"\"rain\"", "from 0 to 5", "\"A\""}));
  }
}

TEST_F(KnownInputs, InColumnsBelongToTheirTrial) {
  options.inputs.columns = {"dose"};
  const Series series = read("trial,time,x,dose\nA,0,1,5\nB,0,2,7\nA,1,,6\nB,2,3,7\n");
  EXPECT_EQ(series.channels, Names{"x"});
  Inputs inputs = from_files({{"heat.csv", "time,heat\n0,20\n9,30\n"}}, true);
  inputs.add(series, "columns", options, notify);
  inputs.merge_signals();
  EXPECT_EQ(inputs.track_of(trial)->values, (Numbers{20, 5, 20, 6}));
  trial.source = 1;
  EXPECT_EQ(inputs.track_of(trial)->time, (Numbers{0, 2}));
  EXPECT_EQ(inputs.track_of(trial)->values, (Numbers{20, 7, 20, 7}));
}

TEST_F(KnownInputs, FollowLaterValuesFromTheirFirstTimeOn) {
  for (const bool held : {true, false}) {
    Inputs inputs = from_files({{"old.csv", "time,u\n0,0\n4,4\n8,4\n"}}, held);
    inputs.continue_with(from_files({{"new.csv", "time,U\n2,9\n12,9\n"}}, held), false, notify);
    inputs.merge_signals();
    EXPECT_NEAR(value_at(*inputs.track_of(trial), 0, 1), held ? 0 : 1, 1e-12);
    EXPECT_EQ(value_at(*inputs.track_of(trial), 0, 5), 9);
    EXPECT_EQ(inputs.track_of(trial)->time.back(), 12);
    const Inputs other = from_files({{"new.csv", "time,v\n2,9\n"}}, held);
    EXPECT_TRUE(refuses([&] { inputs.continue_with(other, false, notify); }, {"no input \"v\""}));
  }
}

TEST_F(KnownInputs, RefuseWhatIsAmbiguous) {
  const auto refused_files = [&](const std::map<std::string, std::string>& files,
                                 std::initializer_list<std::string_view> parts) {
    return refuses([&] { return from_files(files, true); }, parts);
  };
  EXPECT_TRUE(refused_files({{"a", "time,u\n0,1\n0,2\n"}}, {"both 1 and 2", "time 0"}));
  EXPECT_TRUE(refused_files({{"a", "time,u\n0,1\n"}, {"b", "time,u\n0,1\n"}}, {"another input"}));
  EXPECT_TRUE(refused_files({{"a", "trial,time,u\nA,0,1\n"}}, {"data.inputs.columns"}));
  EXPECT_TRUE(refused_files({{"a", "time,u\n0,1\n1,wet\n2,3\n"}}, {"line 3, column 2", "wet"}));
}

}  // namespace
}  // namespace hsde
