#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <numeric>
#include <optional>
#include <sstream>

#include "io/hdf5_writer.hpp"
#include "io/shared_reader.hpp"
#include "parallel/ranks.hpp"

namespace hsde {
namespace {

/// Makes this process's writes fail, as `ulimit -f 0` does, for as long as it lives.
class NoRoomForFiles {
 public:
  NoRoomForFiles() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    EXPECT_EQ(getrlimit(RLIMIT_FSIZE, &before_), 0);
    const rlimit none{0, before_.rlim_max};
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &none), 0);
  }
  NoRoomForFiles(const NoRoomForFiles&) = delete;
  NoRoomForFiles& operator=(const NoRoomForFiles&) = delete;
  ~NoRoomForFiles() {
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &before_), 0);
    EXPECT_NE(std::signal(SIGXFSZ, handler_), SIG_ERR);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

class Hdf5Files : public RanksTest {
 protected:
  /// A table [rows, 2] that counts from `first`. Rank 1 has none of it.
  void write(const Communicator& comm, double first) const {
    const Range mine = comm.place(comm.rank() == 1 ? 0 : comm.size() < 3 ? rows : rows / 2);
    std::vector<double> table(2 * mine.size());
    std::iota(table.begin(), table.end(), first + 2 * static_cast<double>(mine.begin));
    Hdf5Writer file(comm);
    file.add_attribute("version", 4);
    file.add_rows("group/table", table, {2});
    file.add_rows("none", std::span<const double>{}, {3});
    file.add("count", (std::int64_t{1} << 60U) + comm.rank());  // the root's counts
    file.add_texts("names", {"", "größe", "b"});
    file.write(folder / "new.h5", folder / "old.h5");
  }

  void expect_contents(const std::string& name, double first) const {
    const SharedReader file(world, folder / name);
    const Range mine = world.local_range(rows);
    std::vector<double> table(2 * mine.size());
    std::vector<double> expected = table;
    std::iota(expected.begin(), expected.end(), first + 2 * static_cast<double>(mine.begin));
    file.read_rows("group/table", mine, 2, table);
    EXPECT_EQ(table, expected);
    EXPECT_EQ(file.agreed([](const Hdf5Reader& one) { return one.attribute("version"); }), 4);
    EXPECT_TRUE(file.read<double>("none").empty());
    EXPECT_EQ(file.scalar<std::int64_t>("count"), std::int64_t{1} << 60U);
    EXPECT_EQ(file.read<std::string>("names"), (std::vector<std::string>{"", "größe", "b"}));
  }

  static constexpr Index rows = 10;
};

TEST_F(Hdf5Files, AreReadOnOtherRanksAndKeepTheOneBefore) {
  for (int writers = 1; writers <= world.size(); ++writers) {
    on_ranks(writers, [&](MPI_Comm comm) { write(Communicator(comm), writers); });
    expect_contents("new.h5", writers);
    if (writers > 1) expect_contents("old.h5", writers - 1);
  }
}

TEST_F(Hdf5Files, WithAFlippedBitFailOnAllRanksOrReadTrue) {
  write(world, 0.1);
  std::ostringstream stream;
  stream << std::ifstream(folder / "new.h5").rdbuf();
  const std::string whole = stream.str();
  int caught = 0;
  for (std::size_t at = 0; at < whole.size(); at += 17) {
    world.on_root([&] {
      std::string damaged = whole;
      damaged[at] = static_cast<char>(static_cast<unsigned char>(damaged[at]) ^ (1U << at % 8));
      std::ofstream(folder / fmt::format("{}.h5", at)) << damaged;
    });
    bool failed = false;
    try {
      expect_contents(fmt::format("{}.h5", at), 0.1);
    } catch (const Error& error) {
      EXPECT_EQ(error.failure(), Failure::io);
      failed = true;
    }
    EXPECT_EQ(world.any(failed), failed);
    caught += failed ? 1 : 0;
  }
  EXPECT_GT(caught, 40);
}

TEST_F(Hdf5Files, ThatOneRankCannotWriteFailOnAllRanksWhichCanGoOn) {
  write(world, 1);
  const std::string message = message_of(Failure::io, [&] {
    std::optional<NoRoomForFiles> limit;
    if (world.rank() == (world.size() < 3 ? 0 : 2)) limit.emplace();
    write(world, 2);
  });
  EXPECT_NE(message.find("new.h5: File too large"), std::string::npos) << message;
  expect_contents("new.h5", 1);
  write(world, 3);
  expect_contents("new.h5", 3);
  expect_contents("old.h5", 1);
}

TEST_F(Hdf5Files, WhoseValuesDoNotMatchTheirShapeAreRefused) {
  for (const int count : {1, 3}) {
    Hdf5Writer file(world);
    file.add("pair", std::vector<double>(count), {2});
    const std::string message = message_of(Failure::io, [&] { file.write(folder / "new.h5"); });
    EXPECT_NE(message.find("pair"), std::string::npos);
    EXPECT_FALSE(file_exists(folder / "new.h5"));
  }
}

TEST_F(Hdf5Files, InAMissingFolderFailOnAllRanks) {
  const std::string message =
      message_of(Failure::io, [&] { Hdf5Writer(world).write(folder / "no" / "file.h5"); });
  EXPECT_NE(message.find("no/file.h5"), std::string::npos);
}

}  // namespace
}  // namespace hsde
