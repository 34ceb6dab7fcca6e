#include "linear/smoother.hpp"

#include <algorithm>
#include <numeric>
#include <optional>

#include "linear/backward_filter.hpp"
#include "linear/model_system.hpp"
#include "linear/row_share.hpp"

namespace hsde {
namespace {

/// Is shown the posterior at a row of a cohort's stretches.
using VisitLaw = std::function<void(const Cohort&, Index row, const Conditional& law)>;

/// `stretches` are this rank's share. Collective.
void smooth_share(const LinearSystem& system, const Communicator& comm, const RowCuts& cuts,
                  std::span<const HeldStretch> stretches, const VisitLaw& visit) {
  const Index states = system.drift.rows();
  const Gaussian initial{system.initial_mean, system.initial_covariance};
  std::optional<Schedule> schedule;
  std::optional<BackwardFilter> filter;
  const Cohort *head = nullptr, *tail = nullptr;  // whose trial begins, or ends, on another rank
  ScanElement mine = ScanElement::identity(states);
  comm.together([&] {
    schedule = schedule_of(stretches, system.input_matrix.cols());
    filter.emplace(system, *schedule);
    if (stretches.empty()) return;
    if (!stretches.front().opens) head = &schedule->cohorts.front();
    if (stretches.back().view().continues()) tail = &schedule->cohorts.back();
    if (head != nullptr) mine = filter->element(*head);
    if (head != nullptr && head == tail) return;
    // Where a trial opens, the state does not depend on the one before.
    ScanElement opening{Evidence::none(states, 1), Conditional::law(initial, 1)};
    opening.next.matrix = Matrix::Zero(states, states);
    mine.next = tail != nullptr ? join(opening, filter->element(*tail)).next : opening.next;
  });

  Conditional arriving;
  Evidence later;
  if (cuts.splits_a_trial()) {
    arriving = join_earlier_ranks(comm, mine).next;
    arriving.matrix = Matrix(states, 0);
    later = join_later_ranks(comm, mine).evidence;
  }
  comm.together([&] {
    for (const Cohort& cohort : schedule->cohorts) {
      filter->smooth(cohort, &cohort == head ? arriving : Conditional::law(initial, cohort.size()),
                     &cohort == tail ? later : Evidence::none(states, cohort.size()),
                     [&](Index row, const Conditional& law) { visit(cohort, row, law); });
    }
  });
}

/// How many items this rank sends to each, and receives from each.
class Routes {
 public:
  Routes(const Communicator& comm, std::vector<int> sent)
      : comm_(&comm), sent_(std::move(sent)), received_(sent_.size()) {
    check_mpi(MPI_Alltoall(sent_.data(), 1, MPI_INT, received_.data(), 1, MPI_INT, comm.get()));
  }

  /// Items of `width` numbers, in the order of their ranks. Collective.
  [[nodiscard]] Numbers send(const Numbers& items, Index width) const {
    return exchange(items, width, sent_, received_);
  }
  [[nodiscard]] Numbers reply(const Numbers& items, Index width) const {
    return exchange(items, width, received_, sent_);
  }

 private:
  [[nodiscard]] Numbers exchange(const Numbers& items, Index width, const std::vector<int>& out,
                                 const std::vector<int>& in) const {
    std::vector<int> out_starts(out.size()), in_starts(in.size());
    std::exclusive_scan(out.begin(), out.end(), out_starts.begin(), 0);
    std::exclusive_scan(in.begin(), in.end(), in_starts.begin(), 0);
    Numbers result;
    comm_->together([&] { result.resize((Index{in_starts.back()} + in.back()) * width); });
    const ContiguousType item(static_cast<int>(width), MPI_DOUBLE);
    check_mpi(MPI_Alltoallv(items.data(), out.data(), out_starts.data(), item.get(), result.data(),
                            in.data(), in_starts.data(), item.get(), comm_->get()));
    return result;
  }

  const Communicator* comm_;
  std::vector<int> sent_, received_;
};

template <class Before>
std::vector<Index> sorted_indices(Index count, Before before) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), before);
  return order;
}

/// The mean and covariance, as [points, K + K K], at [points, 2] pairs of a trial and a time that
/// lie in this rank's share. Collective.
Numbers smooth_own_points(const LinearSystem& system, const Units& units, const Dataset& data,
                          const RowCuts& cuts, const Numbers& points) {
  const Index states = system.drift.rows(), width = states * (1 + states);
  const auto parts = cuts.parts_of(data.comm().rank());
  std::vector<HeldStretch> stretches = fetch_stretches(data, units, cuts, parts);
  const auto point = [&](Index i) { return std::pair(points[2 * i], points[2 * i + 1]); };
  const auto order =
      sorted_indices(std::ssize(points) / 2, [&](Index a, Index b) { return point(a) < point(b); });

  std::vector<Index> rows;       // of the points, in `order`
  std::vector<Range> remaining;  // of `order`, for each stretch
  Numbers laws;
  data.comm().together([&] {
    for (std::size_t n = 0; n < parts.size(); ++n) {
      const Index first = std::ssize(rows);
      Numbers times;
      for (Index i = first; i < std::ssize(order); ++i) {
        if (point(order[i]).first != static_cast<double>(parts[n].trial)) break;
        times.push_back(point(order[i]).second);
      }
      for (const Index row : insert_times(stretches[n], times)) rows.push_back(row);
      remaining.push_back({first, std::ssize(rows)});
    }
    laws.resize(order.size() * width);
  });
  const auto keep = [&](const Cohort& cohort, Index row, const Conditional& law) {
    Matrix covariance;
    for (Index member = 0; member < cohort.size(); ++member) {
      for (Range& left = remaining[cohort.members[member]];
           left.size() > 0 && rows[left.begin] == row; ++left.begin) {
        if (covariance.size() == 0) covariance = product(law.root, law.root.transpose());
        double* const out = &laws[order[left.begin] * width];
        for (Index k = 0; k < states; ++k) out[k] = law.offsets(k, member);
        std::copy_n(covariance.data(), covariance.size(), out + states);
      }
    }
  };
  smooth_share(system, data.comm(), cuts, stretches, keep);
  return laws;
}

void store_moments(const Standardization& units, const Matrix& means, Index member,
                   const Vector& sd, Index row, Numbers& user_mean, Numbers& user_sd) {
  for (Index i = 0; i < units.size(); ++i) {
    const Index at = row * units.size() + i;
    std::tie(user_mean[at], user_sd[at]) = units.moments(i, means(i, member), sd(i));
  }
}

}  // namespace

PosteriorTable smooth(const LinearSystem& system, const Units& units, const Dataset& data) {
  const RowCuts cuts(data);
  const auto parts = cuts.parts_of(data.comm().rank());
  const std::vector<HeldStretch> stretches = fetch_stretches(data, units, cuts, parts);
  const Numbers& time = data.timeline().time;
  const auto is_new_time = [&](const RowCuts::Part& part, Index row) {
    return row == cuts.trials()[part.trial]->fitted.begin || time[row] != time[row - 1];
  };

  PosteriorTable table;
  std::vector<Index> next_row;  // of the table, for each stretch
  data.comm().together([&] {
    for (const RowCuts::Part& part : parts) {
      next_row.push_back(table.rows());
      for (Index row = part.rows.begin; row < part.rows.end; ++row) {
        if (!is_new_time(part, row)) continue;
        table.trial.push_back(part.trial);
        table.time.push_back(time[row]);
      }
    }
    table.state_sd = table.state_mean = Numbers(table.rows() * units.states.size());
    table.signal_sd = table.signal_mean = Numbers(table.rows() * units.channels.size());
  });
  const auto keep = [&](const Cohort& cohort, Index step, const Conditional& law) {
    const Matrix signal = product(system.readout, law.offsets).colwise() + system.readout_offset;
    const Vector state_sd = law.root.rowwise().norm();
    const Vector signal_sd = product(system.readout, law.root).rowwise().norm();
    for (Index member = 0; member < cohort.size(); ++member) {
      const RowCuts::Part& part = parts[cohort.members[member]];
      if (!is_new_time(part, part.rows.begin + step)) continue;
      const Index row = next_row[cohort.members[member]]++;
      store_moments(units.states, law.offsets, member, state_sd, row, table.state_mean,
                    table.state_sd);
      store_moments(units.channels, signal, member, signal_sd, row, table.signal_mean,
                    table.signal_sd);
    }
  };
  smooth_share(system, data.comm(), cuts, stretches, keep);
  return table;
}

PosteriorTable smooth(const Model& model, const Dataset& data) {
  return smooth(system_of(model), model.units, data);
}

// Each point goes to the rank that has the last row before it.
std::vector<Gaussian> smooth_at(const LinearSystem& system, const Units& units, const Dataset& data,
                                std::span<const TrialTime> points) {
  const RowCuts cuts(data);
  const Numbers& time = data.timeline().time;
  std::vector<int> ranks, counts(data.comm().size());
  for (const TrialTime& point : points) {
    const Range rows = cuts.trials()[point.trial]->fitted;
    const auto after = std::upper_bound(
        time.begin() + rows.begin + 1, time.begin() + rows.end, point.time,
        [&](double since, double row) { return since < (row - time[rows.begin]) / units.time; });
    ranks.push_back(cuts.rank_of(point.trial, after - time.begin() - 1));
    ++counts[ranks.back()];
  }
  const auto order =
      sorted_indices(std::ssize(points), [&](Index a, Index b) { return ranks[a] < ranks[b]; });
  Numbers asked;
  for (const Index i : order) {
    asked.insert(asked.end(), {static_cast<double>(points[i].trial), points[i].time});
  }

  const Routes routes(data.comm(), std::move(counts));
  const Index states = system.drift.rows(), width = states * (1 + states);
  const Numbers answers =
      routes.reply(smooth_own_points(system, units, data, cuts, routes.send(asked, 2)), width);
  std::vector<Gaussian> laws(points.size());
  for (Index n = 0; n < std::ssize(order); ++n) {
    const auto answer =
        as_matrix(View<const double>::dense(&answers[n * width], 1 + states, states));
    laws[order[n]] = {answer.row(0).transpose(), answer.bottomRows(states)};
  }
  return laws;
}

std::vector<Gaussian> smooth_at(const Model& model, const Dataset& data,
                                std::span<const TrialTime> points) {
  return smooth_at(system_of(model), model.units, data, points);
}

}  // namespace hsde
