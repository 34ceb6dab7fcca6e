#include "linear/backward_filter.hpp"

#include <cmath>

#include "linear/root_filter.hpp"

namespace hsde {
namespace {

/// Remembers a few dozen results.
template <class Make>
const Matrix& remembered(std::map<Index, Matrix>& known, Index key, Make make) {
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() >= 64) known.clear();
  return known[key] = make();
}

Matrix member_columns(const double* first, Index members, Index width) {
  return as_matrix(View<const double>::dense(first, members, width)).transpose();
}

}  // namespace

BackwardFilter::BackwardFilter(const LinearSystem& system, const Schedule& schedule)
    : system_(&system),
      schedule_(&schedule),
      states_(system.drift.rows()),
      gaps_(schedule, states_),
      sound_(gaps_.prepare(system)) {}

Index BackwardFilter::chunk_length(Index steps, Index states, Index trials) {
  constexpr Index bytes = Index{32} << 20;
  return std::max(bytes / (8 * states * (2 * states + trials) + 256),
                  1 + static_cast<Index>(std::sqrt(static_cast<double>(steps))));
}

Conditional BackwardFilter::transition(const Cohort& cohort, Index step) {
  const Index members = cohort.size(), width = schedule_->drive.size();
  if (!sound_) {
    return {Matrix::Constant(states_, states_, NAN), Matrix::Constant(states_, members, NAN),
            Matrix(states_, 0)};
  }
  Matrix offsets;
  for (Index piece = cohort.first_piece[step]; piece < cohort.first_piece[step + 1]; ++piece) {
    const GapMap& map = gaps_.at(cohort.piece_gaps[piece]).map;
    Matrix driven =
        product(matrix_of(map.response),
                member_columns(&cohort.drives[piece * members * width], members, width));
    if (offsets.size() > 0) driven += product(matrix_of(map.matrix), offsets);
    offsets = std::move(driven);
  }
  const Index gap = cohort.steps[step].gap;
  const GapMap& map = gaps_.at(gap).map;
  return {matrix_of(map.matrix), std::move(offsets),
          remembered(roots_, gap, [&] { return semidefinite_root(matrix_of(map.noise)); })};
}

// W [C | d - y], where W whitens the noise of the cells that are present.
Matrix BackwardFilter::row_evidence(const Cohort& cohort, Index step) {
  const Index members = cohort.size(), channels = system_->readout.rows();
  const Index pattern = cohort.steps[step].pattern;
  const Matrix& whitener = remembered(whiteners_, pattern, [&] {
    return noise_whitener(system_->noise, schedule_->patterns[pattern]);
  });
  Matrix rows(channels, states_ + members);
  rows.leftCols(states_) = system_->readout;
  rows.rightCols(members) =
      -member_columns(&cohort.values[step * members * channels], members, channels);
  rows.rightCols(members).colwise() += system_->readout_offset;
  return product(whitener, rows);
}

void BackwardFilter::run(const Cohort& cohort, Range steps, Evidence& evidence,
                         const Visit& visit) {
  for (Index step = steps.end - 1; step >= steps.begin; --step) {
    Conditional posterior = given_evidence(transition(cohort, step), evidence);
    evidence.add(row_evidence(cohort, step));
    if (visit) visit(step, std::move(posterior));
  }
}

ScanElement BackwardFilter::element(const Cohort& cohort) {
  ScanElement whole = ScanElement::identity(states_);
  bool forgotten = false;  // the state from which `whole.next` starts
  run(cohort, {0, std::ssize(cohort.steps)}, whole.evidence, [&](Index, Conditional&& step) {
    if (forgotten) return;
    whole.next = chain(step, whole.next);
    forgotten = whole.next.matrix.squaredNorm() < 1e-60;
  });
  if (forgotten) whole.next.matrix.setZero();
  return whole;
}

void BackwardFilter::smooth(const Cohort& cohort, const Conditional& start, Evidence later,
                            const std::function<void(Index, const Conditional&)>& visit) {
  const Index steps = std::ssize(cohort.steps);
  const Index length = chunk_length(steps, states_, cohort.size());
  const auto chunk = [&](Index first) { return Range{first, std::min(first + length, steps)}; };
  std::vector<Evidence> checkpoints{std::move(later)};  // after each chunk, the last one's first
  for (Index first = (steps - 1) / length * length; first > 0; first -= length) {
    checkpoints.push_back(checkpoints.back());
    run(cohort, chunk(first), checkpoints.back());
  }
  Conditional law;
  std::vector<Conditional> transitions(std::min(length, steps));
  for (Index first = 0; first < steps; first += length, checkpoints.pop_back()) {
    run(cohort, chunk(first), checkpoints.back(),
        [&](Index step, Conditional&& next) { transitions[step - first] = std::move(next); });
    if (first == 0) law = given_evidence(start, checkpoints.back());
    for (Index step = first; step < chunk(first).end; ++step) {
      visit(step, law);
      law = chain(law, transitions[step - first]);
    }
  }
}

}  // namespace hsde
