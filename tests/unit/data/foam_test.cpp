// OpenFOAM's probes, forces and force coefficients, in the layouts of its several versions.

#include "unit/data/reader_fixture.hpp"

namespace hsde {
namespace {

using OpenFoam = Reader;

constexpr const char* one_probe = "# Probe 0 (1 0 0)\n#   Probe  0\n#    Time\n";
std::string probed(const std::string& rows) {
  return one_probe + rows;
}

TEST_F(OpenFoam, ProbesAreNamedByFieldNumberAndComponent) {
  for (const std::string header :
       {"# Probe 0 (1 0 0)\n# Probe 1 (2 0 0)\n#  Probe  0  1\n#  Time\n",
        "# Probe 0 (1 0 0)\n# Probe 1 (2 0 0)\n# Time  0  1\n",
        "#  x  1  2\n#  y  0  0\n#  z  0  0\n#  Time\n"}) {
    SCOPED_TRACE(header);
    write("probes/0/p", header + "  0.1   1   2\n  0.2   3   4\n");
    write("probes/0/U", header + "0.1  (1 2 0)  (3 4 0)\n0.2  (5 6 0)  (7 8 0)\n");
    const Series series = read_files({folder / "probes"});
    EXPECT_EQ(series.channels, (Names{"U_0_x", "U_0_y", "U_1_x", "U_1_y", "p_0", "p_1"}));
    EXPECT_EQ(series.values, (Numbers{1, 2, 3, 4, 1, 2, 5, 6, 7, 8, 3, 4}));
    EXPECT_TRUE(mentions(notices, {"\"U_0_z\" (constant)"}));
    EXPECT_EQ(read_files({folder / "probes/*/p"}).channels, (Names{"p_0", "p_1"}));
    EXPECT_EQ(read_files({folder / "probes/0/p"}).channels, (Names{"p_0", "p_1"}));
  }
  const auto stress = write("R", probed("1 (1 2 3 4 5 6)\n2 (1 2 3 4 0 6)\n"));
  EXPECT_EQ(read_files({stress}).channels, Names{"R_0_yz"});
}

TEST_F(OpenFoam, AProbeOutsideTheMeshIsLeftOut) {
  const Series series = read(
      "# Probe 0 (9 9 9)  # Not Found\n# Probe 1 (0 0 0)\n# Time\n"
      "1 -1e+300 5\n2 -1.79769e+307 6\n");
  EXPECT_EQ(series.values, (Numbers{5, 6}));
  EXPECT_TRUE(mentions(notices, {"(empty)"}));
}

TEST_F(OpenFoam, AProbeThatIsNotFoundMayHaveNoColumn) {
  const auto file = write("p",
                          "# Probe 0 (9 9 9)  # Not Found\n# Probe 1 (0 0 0)\n# Probe 2 (1 0 0)\n"
                          "# Time 1 2\n1 5 7\n2 6 9\n");
  EXPECT_EQ(read_files({file}).channels, (Names{"p_1", "p_2"}));
}

TEST_F(OpenFoam, TimesWithTooFewDigitsAreSpreadEvenlyOrRefused) {
  std::string even;
  std::string uneven;
  for (int row = 0; row < 200; ++row) {
    even += fmt::format("{:.6g} {}\n", 100 + 0.0002 * row, row);
    uneven += fmt::format("{:.6g} {}\n", 100 + 1e-6 * row * row, row);
  }
  const Series series = read(probed(even));
  ASSERT_EQ(series.time.size(), 200U);
  for (int row = 0; row < 200; ++row) EXPECT_NEAR(series.time[row], 100 + 0.0002 * row, 2e-5);
  EXPECT_TRUE(mentions(notices, {"too few digits"}));
  EXPECT_TRUE(refused(probed(uneven), {"too few digits", "timePrecision"}));
  EXPECT_EQ(read(probed("1 1\n2 2\n2 3\n3 4\n")).values, (Numbers{1, 3, 4}));
}

TEST_F(OpenFoam, ForcesHaveTheSameNamesInEveryLayout) {
  options.channels = {"force_viscous_y", "force_total_x"};
  for (const char* text :
       {"# Forces\n# CofR : (0 0 0)\n# Time forces(pressure viscous porous) moment(pressure "
        "viscous "
        "porous)\n1\t((1 2 3) (4 5 6) (0 0 0)) ((7 8 9) (7 8 9) (0 0 0))\n",
        "# Forces\n# Time forces(pressure viscous)\tmoments(pressure viscous)\n"
        "1\t((1 2 3) (4 5 6)) ((7 8 9) (7 8 9))\n",
        "# Forces\n# Time\tCofR\tforces(pressure viscous)\tmoments(pressure viscous)\n"
        "1(0 0 1)\t((1 2 3) (4 5 6)) ((7 8 9) (7 8 9))\n",
        "# Time\tforces(pressure, viscous) moment(pressure, viscous)\n"
        "1\t(((1 2 3) (4 5 6)) ((7 8 9) (7 8 9)))\n",
        "# Force\n#\n# Time\t(total_x total_y total_z)\t(pressure_x pressure_y pressure_z)\t"
        "(viscous_x viscous_y viscous_z)\n1\t(5 7 9)\t(1 2 3)\t(4 5 6)\n",
        "# Force\n#\n# Time\ttotal_x total_y total_z\tpressure_x pressure_y pressure_z\t"
        "viscous_x viscous_y viscous_z\n1 5 7 9 1 2 3 4 5 6\n"}) {
    EXPECT_EQ(read(text).values, (Numbers{5, 5})) << text;
  }
}

TEST_F(OpenFoam, CoefficientsKeepTheirNames) {
  const Series series = read(
      "# Force coefficients\n# liftDir : (0 1 0)\n"
      "# Time\tCd\tCl(f)\tCl(r)\n1\t1\t2\tN/A\n2\t4\t5\t6\n3\t4\t5\t7\n");
  EXPECT_EQ(series.channels, (Names{"Cd", "Cl(f)", "Cl(r)"}));
  EXPECT_EQ(values_of(series), (Numbers{1, 2, gap, 4, 5, 6, 4, 5, 7}));
}

TEST_F(OpenFoam, TheLaterRunWins) {
  const auto first = write("probes/0/p", probed("1 1\n2 1\n3 1\n4 1\n"));
  const auto second = write("probes/2/p", probed("2.5 2\n10 2\n11 2\n12 2\n"));
  const auto third = write("probes/10/p", probed("11 3\n"));
  write("probes/11/p", probed(""));
  for (const auto& paths : {std::vector{folder / "probes"},
                            {folder / "probes/"},
                            {folder / "probes/*/p"},
                            {third, first, second}}) {
    const Series series = read_files(paths);
    EXPECT_EQ(series.trials, Names{"0"});
    EXPECT_EQ(series.time, (Numbers{1, 2, 2.5, 10, 11}));
    EXPECT_EQ(series.values, (Numbers{1, 1, 2, 2, 3}));
    EXPECT_TRUE(mentions(notices, {"replaces 2 row(s)"}));
  }
  options.channels = {1};
  EXPECT_EQ(read_files({first}).time.size(), 4U);
  EXPECT_TRUE(mentions(notices, {"one of 4 runs"}));

  write("probes/10/p", "# Probe 0 (2 0 0)\n# Time\n11 3\n");
  EXPECT_TRUE(refuses([&] { return read_files({folder / "probes"}); }, {"(2 0 0)", "(1 0 0)"}));
}

TEST_F(OpenFoam, ARunThatWasRepeatedOrAppendedWins) {
  const std::string header = "# Force coefficients\n# Time Cd\n";
  write("drag/0/coefficient.dat", header + "1 1\n2 1\n3 1\n");
  write("drag/0/coefficient_0.dat", header + "1 2\n2 2\n3 2\n" + header + "2 3\n");
  write("drag/0/CdBin.dat", header + "1 9\n");
  const Series series = read_files({folder / "drag"});
  EXPECT_EQ(series.values, (Numbers{2, 3}));
  EXPECT_TRUE(mentions(notices, {"CdBin.dat", "line 8", "replaces 3 row(s)"}));
}

TEST_F(OpenFoam, EachFolderIsATrial) {
  write("slow/0/p", probed("1 1\n2 2\n"));
  write("fast/0/p", probed("1 3\n"));
  const Series series = read_files({folder / "slow", folder / "fast"});
  EXPECT_EQ(series.trials, (Names{"slow", "fast"}));
  EXPECT_EQ(series.trial, (std::vector<std::int64_t>{0, 0, 1}));
}

TEST_F(OpenFoam, TablesInNumberedFoldersStaySeparateTrials) {
  const std::string text = "# Force\n# Time x\n0 1\n1 2\n";
  EXPECT_EQ(read_files({write("1/a.dat", text), write("2/a.dat", text)}).trials.size(), 2U);
}

TEST_F(OpenFoam, ALastRowThatIsCutShortIsSkipped) {
  const std::string whole = probed("1 (1 2 3) 1.5e-03\n2 (4 5 6) 2.5e-03\n");
  const std::string last = "3 (7 8 9) 3.5e-03";
  for (std::size_t size = 1; size < last.size(); ++size) {
    EXPECT_EQ(read(whole + last.substr(0, size)).time.size(), 2U) << size;
    EXPECT_TRUE(mentions(notices, {"line 6", "cut short"}));
  }
  EXPECT_EQ(read(whole + last).time.size(), 3U);
}

TEST_F(OpenFoam, BadRowsAreRefusedByLine) {
  const std::string start = probed("1 (1 2 3)\n");
  EXPECT_TRUE(refused(start + "2 (1 2\n3 (1 2 3)\n", {"line 5", "parentheses"}));
  EXPECT_TRUE(refused(start + "2 (1 2)\n", {"line 5", "3 number(s)"}));
  EXPECT_TRUE(refused(start + "2 (1 oops 3)\n", {"line 5, column 3", "oops"}));
  EXPECT_TRUE(refused(start + "2 (1 inf 3)\n", {"line 5, column 3"}));
  EXPECT_TRUE(refused(probed(""), {"no rows"}));
  EXPECT_TRUE(refuses([&] { return read_files({folder / "*/U"}); }, {"matches no"}));
  options.transform = "log";
  EXPECT_TRUE(refused(start + "2 (1 -2 3)\n", {"line 5", "_0_y", "not above 0"}));
}

}  // namespace
}  // namespace hsde
