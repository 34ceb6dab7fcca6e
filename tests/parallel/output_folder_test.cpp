#include "io/output_folder.hpp"

#include <gtest/gtest.h>

#include <fstream>

#include "io/hdf5_writer.hpp"
#include "parallel/ranks.hpp"

namespace hsde {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view history_text = "step,seconds,loss\n1,0.5,7\n";
constexpr std::string_view summary_text = "{\n  \"status\": \"finished\",\n  \"steps\": 1\n}\n";

class OutputFolderTest : public RanksTest {
 protected:
  [[nodiscard]] OutputFolder out(Paths inputs = {}) const {
    return {world, folder / "out", std::move(inputs)};
  }

  /// As a user would, or a release that kept no ledger.
  void put(const fs::path& name, std::string_view text) const {
    world.on_root([&] {
      create_folder((folder / "out" / name).parent_path());
      write_text_file(folder / "out" / name, text);
    });
  }

  void put_hdf5(std::string_view name, std::initializer_list<std::string> datasets) const {
    world.on_root([&] { create_folder(folder / "out"); });
    Hdf5Writer file(world);
    for (const std::string& dataset : datasets) file.add(dataset, 1.0);
    file.write(out() / name);
  }

  void put_checkpoint() const { put_hdf5("checkpoint.h5", {"deck", "internal/a", "training/a"}); }

  void write(std::string_view name, std::string_view text, const std::string& origin = "") const {
    out().write({name}, origin, [&] { put(name, text); });
  }

  void cut(std::string_view name, std::uintmax_t size) const {
    world.on_root([&] { fs::resize_file(out() / name, size); });
  }

  /// The origin that the root sees, while the others wait.
  [[nodiscard]] std::string origin(const fs::path& name) const {
    std::string found;
    world.on_root([&] { found = origin_of(folder / "out" / name); });
    world.broadcast(found);
    return found;
  }

  void expect_refusal(const std::string& part, const std::function<void()>& work) const {
    const std::string message = message_of(Failure::input, work);
    EXPECT_NE(message.find(part), std::string::npos) << message;
  }
};

TEST_F(OutputFolderTest, ReplacesItsOwnFilesUntilTheyAreEdited) {
  write("history.csv", "one", "a");
  write("history.csv", "two", "b");
  EXPECT_EQ(origin("history.csv"), "b");
  put("history.csv", "owt");
  EXPECT_EQ(origin("history.csv"), "");
  expect_refusal("history.csv is in the way", [&] { write("history.csv", "three"); });
  out().remove({"history.csv"});
  EXPECT_TRUE(out().has("history.csv"));
}

TEST_F(OutputFolderTest, NoticesAnEditAtEitherEndOfAHugeFile) {
  constexpr Index size = 100'000'001;
  for (const Index at : {Index{0}, size - 1}) {
    out().write({"huge"}, "", [&] {
      put("huge", "");
      cut("huge", size);
    });
    EXPECT_TRUE(out().owns("huge"));
    world.on_root([&] { std::fstream(out() / "huge").seekp(at).put('x'); });
    EXPECT_FALSE(out().owns("huge"));
    world.on_root([&] { remove_file(out() / "huge"); });
  }
}

TEST_F(OutputFolderTest, LinksAndFoldersAreTheUsers) {
  write("a", "text");
  write("b", "text");
  world.on_root([&] {
    fs::remove(out() / "b");
    fs::create_symlink("a", out() / "b");
    fs::create_symlink("nowhere", out() / "c");
    fs::create_directory(out() / "d");
  });
  for (const auto* name : {"b", "c", "d"}) expect_refusal("Move it", [&] { out().claim({name}); });
}

TEST_F(OutputFolderTest, SparesAnInputByAnyName) {
  write("a", "text", "id");
  write("b", "text");
  world.on_root([&] { fs::create_symlink("out/a", folder / "link"); });
  EXPECT_EQ(origin("../link"), "id");
  for (const fs::path& input : {folder / "link", folder / "out/../out/a"}) {
    expect_refusal("is an input", [&] { out({input}).claim({"b", "a"}); });
    expect_refusal("is an input", [&] { out({input}).remove({"b", "a"}); });
    expect_refusal("is an input", [&] { out({input}).clear({"a"}); });
  }
  EXPECT_TRUE(out().owns("b"));
  out({folder / "out"}).claim({"a"});
}

TEST_F(OutputFolderTest, ACopyTakenInTheMidstOfAWriteIsStillOurs) {
  const OutputFolder killed(world, folder / "killed", {});
  write("latent.csv", "old");
  out().write({"history.csv", "latent.csv", "posterior.csv"}, "", [&] {
    put("history.csv", history_text);
    world.on_root([&] { fs::copy(out().path(), killed.path()); });
  });
  put("../killed/posterior.csv", "the user's, since");
  EXPECT_TRUE(killed.owns("history.csv"));
  EXPECT_TRUE(killed.owns("latent.csv"));
  EXPECT_FALSE(killed.owns("posterior.csv"));
}

TEST_F(OutputFolderTest, AFailedWriteIsSettled) {
  write("b", "old", "first");
  message_of(Failure::numerical, [&] {
    out().write({"a", "b", "c"}, "second", [&] {
      put("a", "new");
      fail(Failure::numerical, "It diverged.");
    });
  });
  EXPECT_EQ(origin("a"), "second");
  EXPECT_EQ(origin("b"), "first");
  put("c", "the user's");
  EXPECT_FALSE(out().owns("c"));
}

TEST_F(OutputFolderTest, CommandsShareAFolder) {
  const Communicator alone(MPI_COMM_SELF);
  const OutputFolder mine(alone, folder / "out", {});
  const auto name = [&](int n) { return fmt::format("{}.{}", world.rank(), n); };
  for (int n = 0; n < 20; ++n) {
    mine.write({name(n)}, "", [&] { write_text_file(mine / name(n), "text"); });
  }
  check_mpi(MPI_Barrier(world.get()));
  for (int n = 0; n < 20; ++n) EXPECT_TRUE(mine.owns(name(n)));
}

TEST_F(OutputFolderTest, ALaterCheckpointLeavesTheLedgerAlone) {
  const auto checkpoint = [&](const std::string& id) {
    out().write({"checkpoint.h5", "checkpoint.previous.h5"}, id, [&] { put_checkpoint(); });
  };
  checkpoint("a");
  world.on_root([&] { fs::create_hard_link(out() / ".hsde-files", folder / "ledger"); });
  checkpoint("b");
  EXPECT_TRUE(fs::equivalent(out() / ".hsde-files", folder / "ledger"));
}

TEST_F(OutputFolderTest, DamageIsNotAnEdit) {
  out().write({"checkpoint.h5"}, "", [&] { put_checkpoint(); });
  write("summary.json", summary_text);
  for (const int size : {20, 3, 0}) {
    for (const auto* name : {"checkpoint.h5", "summary.json"}) {
      cut(name, size);
      EXPECT_TRUE(out().owns(name)) << name << size;
    }
  }
  for (const auto* name : {"checkpoint.h5", "summary.json"}) {
    put(name, "mine");
    EXPECT_FALSE(out().owns(name));
  }
  put("summary.json", std::string(summary_text) + "A good fit.");
  EXPECT_FALSE(out().owns("summary.json"));
  put_hdf5("checkpoint.h5", {"weights"});
  EXPECT_FALSE(out().owns("checkpoint.h5"));
}

TEST_F(OutputFolderTest, WithoutALedgerATextNeedsItsStartAndItsCompanion) {
  put("history.csv", history_text);
  put("equations.txt", "E = m c^2");
  put("results.h5", "");
  EXPECT_FALSE(out().owns("history.csv"));
  EXPECT_FALSE(out().owns("results.h5"));
  put_checkpoint();
  EXPECT_TRUE(out().owns("results.h5"));
  EXPECT_FALSE(out().owns("equations.txt"));
  out().remove({"checkpoint.h5", "results.h5"});
  EXPECT_TRUE(out().owns("history.csv"));
}

TEST_F(OutputFolderTest, RemovesAllButTheUsersFiles) {
  const OutputFolder report = out().subfolder("report");
  const OutputFolder numbers = report.subfolder("numbers");
  numbers.write({"a"}, "", [&] { put("report/numbers/a", "text"); });
  write("a", "text");
  write("scores.json", "{\n  \"source\": \"data\"\n}");
  put("scores.json", "{\n  \"source\": \"mine\"\n}");
  {
    OutputFolder held = out().subfolder("report");
    held.lock();
    expect_refusal("Another job", [&] { out().subfolder("report").lock(); });
    expect_refusal("Another job", [&] { report.clear({}); });
  }
  numbers.clear({"a"});
  report.clear({});
  out().clear({"a", "scores.json"});
  EXPECT_FALSE(out().has("report"));
  EXPECT_FALSE(out().has("a"));
  EXPECT_TRUE(out().has("scores.json"));
  report.clear({});
}

}  // namespace
}  // namespace hsde
