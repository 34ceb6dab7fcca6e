#include "readers/suspicions.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/spelling.hpp"
#include "data/transform.hpp"

namespace hsde {
namespace {

/// The usual mark of a missing value that `value` is, to single precision; or 0.
double usual_mark(double value) {
  constexpr std::array marks = {99.0,    99.9,     99.99,  999.0,  999.9,     999.99,
                                6999.0,  7999.0,   9999.0, 9999.9, 32767.0,   32768.0,
                                99999.0, 999999.0, 1e20,   1e30,   9.96921e36};
  if (!(std::abs(value) > 98)) return 0;
  const auto* mark = std::ranges::find_if(
      marks, [&](double m) { return std::abs(std::abs(value) - m) < 2e-7 * m; });
  return mark == marks.end() ? 0 : std::copysign(*mark, value);
}

}  // namespace

void mention_missing_marks(const Communicator& comm, const Series& block,
                           const DataOptions& options, const Notify& notify) {
  if (options.bin) return;
  const Transform transform(options.transform);
  std::vector<std::string> channels = block.channels;
  comm.broadcast(channels);
  // Of each channel: the greatest and the negated least of its other values, then of its marks.
  std::vector<double> ends(4 * channels.size(), -HUGE_VAL);
  for (std::size_t i = 0; i < block.values.size(); ++i) {
    const double value = transform.undo(block.values[i]);
    const double mark = usual_mark(value);
    double* end = &ends[4 * (i % channels.size()) + (mark != 0 ? 2 : 0)];
    end[0] = std::max(end[0], mark != 0 ? mark : value);
    end[1] = std::max(end[1], -(mark != 0 ? mark : value));
  }
  comm.reduce(ends, MPI_MAX);
  std::vector<std::string> found;
  for (std::size_t d = 0; d < channels.size(); ++d) {
    const double* end = &ends[4 * d];
    const double range = end[0] + end[1];
    for (const int side : {0, 1}) {
      if (!(range >= 0 && end[2 + side] - end[side] > range / 2)) continue;
      found.push_back(fmt::format("{} in {}", side == 0 ? end[2] : -end[3], excerpt(channels[d])));
    }
  }
  if (found.empty()) return;
  notify(fmt::format(
      "These look like marks of a missing value: {}. If they are, list them in data.missing.",
      first_few(found)));
}

void mention_sorted_rows(const Timeline& timeline, const std::string& source,
                         const Notify& notify) {
  for (const Trial& trial : timeline.trials) {
    const auto rows = std::span(timeline.source_row)
                          .subspan(trial.fitted.begin, trial.held_out.end - trial.fitted.begin);
    const auto moved = std::ranges::is_sorted_until(rows);
    if (moved == rows.end() || std::ranges::is_sorted(rows, std::greater{})) continue;
    notify(
        fmt::format("{}: the time steps back between rows {} and {}. The rows are sorted by time; "
                    "if they are separate series, give each a trial.",
                    source, moved[0] + 1, moved[-1] + 1));
    return;
  }
}

}  // namespace hsde
