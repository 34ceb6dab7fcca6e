#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "readers/formats.hpp"
#include "unit/data/refusal.hpp"

namespace hsde {

using Names = std::vector<std::string>;

/// Stands for NaN in expected values, which must compare equal.
inline constexpr double gap = -999;

inline Numbers with_gaps(Numbers values) {
  for (double& value : values) value = std::isnan(value) ? gap : value;
  return values;
}

inline Numbers values_of(const Series& series) {
  return with_gaps(series.values);
}

/// Reads text through files in a folder of its own.
class Reader : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = ::testing::TempDir() + "hsde-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::filesystem::remove(folder / name);  // to overwrite makes some file systems flush
    std::ofstream(folder / name, std::ios::binary) << text;
    return folder / name;
  }

  Series read_files(std::vector<std::filesystem::path> paths) {
    options.path = std::move(paths);
    notices.clear();
    return read_text_series(options, [this](const std::string& notice) { notices += notice; });
  }

  Series read(const std::string& text) { return read_files({write("table.csv", text)}); }

  ::testing::AssertionResult refused(const std::string& text,
                                     std::initializer_list<std::string_view> parts) {
    return refuses([&] { return read(text); }, parts);
  }

  std::filesystem::path folder;
  DataOptions options;
  std::string notices;
};

}  // namespace hsde
