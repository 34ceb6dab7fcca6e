#include "inference/condensed_system.hpp"

#include <algorithm>
#include <utility>

#include "linalg/factor.hpp"

namespace hsde {
namespace {

Index owned_ends(const Mesh& mesh) {
  const auto closes = [](const Segment& segment) { return segment.closes_trial; };
  return std::ssize(mesh.segments) + std::ranges::count_if(mesh.segments, closes);
}

}  // namespace

CondensedSystem::CondensedSystem(const Problem& problem, Range entries)
    : problem_(&problem),
      entries_(entries),
      degree_(problem.plan.elements()->degree),
      interior_((degree_ - 1) * entries.size()),
      chain_(problem.comm(), owned_ends(problem.partition.mesh), entries.size(),
             !problem.partition.mesh.segments.empty() &&
                 !problem.partition.mesh.segments.back().closes_trial),
      added_(problem.partition.mesh.segments.size()),
      link_(4 * entries.size() * entries.size()),
      right_(2 * entries.size()),
      unknowns_((degree_ + 1) * entries.size()) {
  problem.comm().together([&] {
    for (Index i = 0; i < std::ssize(added_); i += lanes<double>) {
      kept_.push_back(
          {{}, Batch<double>(unknowns_.rows + 1, interior_), Batch<double>(unknowns_.rows)});
    }
  });
}

double CondensedSystem::bytes(const Problem& problem, Index size) {
  const Index degree = problem.plan.elements()->degree;
  const Index numbers = (degree * degree + 5) * size * size + (2 * degree + 8) * size;
  return 8.0 * static_cast<double>(numbers * problem.segments()) / problem.comm().size();
}

Index CondensedSystem::index_of(const Segment& segment) const {
  return segment.id - problem_->partition.mesh.segments[0].id;
}

Index CondensedSystem::block_of(const Segment& segment) const {
  return index_of(segment) + segment.trial - problem_->partition.mesh.segments[0].trial;
}

void CondensedSystem::add(const SegmentBatch<double>& batch, Lanes<double> system) {
  Kept& kept = kept_[kept_count_++];
  kept.batch = batch;
  assign(kept.gradient, system.transposed().column(unknowns_.rows).middle_rows(0, unknowns_.rows));
  eliminate(system, interior_);
  assign(kept.factor, system.columns(0, interior_));

  const ConstLanes<double> ends = system.block({interior_, system.rows});
  const Index size = std::ssize(right_);
  for (Index lane = 0; lane < batch.count; ++lane) {
    for (Index i = 0; i < size; ++i) {
      right_[i] = ends(size, i)[lane];
      for (Index j = 0; j <= i; ++j) link_[i * size + j] = link_[j * size + i] = ends(i, j)[lane];
    }
    chain_.add_link(block_of(*batch.segments[lane]), link_, right_);
    added_[index_of(*batch.segments[lane])] = true;
  }
}

void CondensedSystem::solve(std::span<double> step, std::span<double> decrements) {
  // The other trials keep their places in the matrix, with the identity.
  std::ranges::fill(right_, 0);
  std::ranges::fill(link_, 0);
  for (std::size_t i = 0; i < link_.size(); i += right_.size() + 1) link_[i] = 1;
  for (const Segment& segment : problem_->partition.mesh.segments) {
    if (!added_[index_of(segment)]) chain_.add_link(block_of(segment), link_, right_);
  }
  added_.assign(added_.size(), false);

  chain_.solve();
  const Entries ends = chain_.solution.entries();
  for (const Kept& kept : std::span(kept_).first(std::exchange(kept_count_, 0))) {
    substitute(kept, ends, step, decrements);
  }
}

void CondensedSystem::substitute(const Kept& kept, std::span<const double> ends,
                                 std::span<double> step, std::span<double> decrements) {
  const Index size = entries_.size();
  const Index count = unknowns_.rows;
  for (Index lane = 0; lane < lanes<double>; ++lane) {
    const Index first = block_of(*kept.batch.segments[lane]) * size;
    for (Index i = 0; i < 2 * size; ++i) unknowns_(interior_ + i).set(lane, ends[first + i]);
  }
  for (Index k = interior_ - 1; k >= 0; --k) {
    const Range below{k + 1, count};
    const Pack<double> known =
        dot<double>(kept.factor.column(k).middle_rows(below), unknowns_.middle_rows(below));
    unknowns_(k) = (kept.factor(count, k) - known) / kept.factor(k, k);
  }

  const Pack<double> decrement = dot<double>(kept.gradient, unknowns_);
  for (Index lane = 0; lane < kept.batch.count; ++lane) {
    const Segment& segment = *kept.batch.segments[lane];
    decrements[index_of(segment)] += decrement[lane];
    for (Index j = 0; j <= degree_; ++j) {
      const Index first =
          problem_->posterior->offset(problem_->partition, segment, j) + entries_.begin;
      for (Index i = 0; i < size; ++i) {
        step[first + i] = -unknowns_(Fisher::place_of(j, degree_) * size + i)[lane];
      }
    }
  }
}

}  // namespace hsde
