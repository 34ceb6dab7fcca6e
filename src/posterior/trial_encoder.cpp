#include "posterior/trial_encoder.hpp"

#include "base/pack_math.hpp"

namespace hsde {
namespace {

Index most_rows(const Partition& partition) {
  Index most = 0;
  for (const Segment& segment : partition.mesh.segments) most = std::max(most, segment.rows.size());
  return most;
}

}  // namespace

template <class T>
TrialEncoder<T>::TrialEncoder(const Gru& gru, const Partition& partition,
                              WorkingParameters<T>& parameters, bool backward)
    : times(most_rows(partition)),
      inputs(times.rows, features(partition.channels)),
      present(times.rows),
      states_bar(times.rows, gru.units()),
      partition_(&partition),
      backward_(backward),
      gru_(gru, parameters, times.rows),
      row_(partition.channels) {}

template <class T>
void TrialEncoder<T>::load(const SegmentBatch<T>& batch) {
  rows_ = batch.most_rows();
  const Index channels = partition_->channels;
  const Pack<T> length = batch.gather([](const Segment& s) { return s.length; });
  for (Index n = 0; n < rows_; ++n) {
    const Index step = step_of(n);
    times(n) = max(length * batch.load_row(*partition_, n, row_), n > 0 ? times(n - 1) : 0);
    present(step) = batch.gather([&](const Segment& s) { return n < s.rows.size(); });
    for (Index d = 0; d < channels; ++d) {
      inputs(step, d) = row_.value(d);
      inputs(step, channels + d) = 1 - row_.weight(d);
    }
    if (n > 0)
      inputs(std::max(step, step_of(n - 1)), 2 * channels) = log(1 + (times(n) - times(n - 1)));
  }
  inputs(0, 2 * channels) = 0;
  states = gru_.forward(inputs.middle_rows(0, rows_), present);
  fill(states_bar.middle_rows(0, rows_), 0);
}

template class TrialEncoder<double>;
template class TrialEncoder<float>;

}  // namespace hsde
