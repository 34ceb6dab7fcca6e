#include <cmath>
#include <limits>

#include "deck/meaning.hpp"
#include "model/drift/gaussian_process.hpp"
#include "posterior/first_guess.hpp"
#include "support/problem.hpp"

namespace hsde {

Verdict is_within(double error, double tolerance) {
  if (error <= tolerance) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "an error of " << error << " exceeds " << tolerance;
}

Verdict is_close(const Matrix& actual, const Matrix& expected, double tolerance) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return ::testing::AssertionFailure() << "the shapes differ";
  }
  if (actual == expected) return ::testing::AssertionSuccess();
  const double error = (actual - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  return is_within(error / expected.cwiseAbs().maxCoeff(), tolerance);
}

Verdict is_close(const Numbers& actual, const Numbers& expected, double tolerance) {
  return is_close(Matrix(as_vector(actual)), Matrix(as_vector(expected)), tolerance);
}

Verdict is_close(double actual, double expected, double tolerance) {
  return is_close(Numbers{actual}, Numbers{expected}, tolerance)
         << " (" << actual << " for " << expected << ")";
}

Matrix times(const Matrix& a, const Matrix& b) {
  return a.lazyProduct(b);
}

Matrix derivative(const std::function<Matrix(double)>& of, double step) {
  return (8 * (of(step) - of(-step)) - (of(2 * step) - of(-2 * step))) / (12 * step);
}

Verdict is_gradient(std::span<const double> gradient, std::span<double> x, const Loss& loss) {
  if (x.empty()) return ::testing::AssertionSuccess();
  Vector expected(x.size());
  for (Index i = 0; i < expected.size(); ++i) {
    const double kept = x[i];
    expected(i) = derivative([&](double step) {
      x[i] = kept + step;
      return Matrix::Constant(1, 1, loss());
    })(0);
    x[i] = kept;
  }
  // Rounding in the loss limits what differences can tell of a gradient that is nearly zero.
  const double scale = expected.cwiseAbs().maxCoeff() + 1e-3 * std::abs(loss()) + 1e-300;
  const Eigen::Map<const Vector> actual(gradient.data(), std::ssize(gradient));
  Index worst = 0;
  const double error = (actual - expected).cwiseAbs().maxCoeff(&worst);
  if (!actual.allFinite() || !expected.allFinite()) {
    return ::testing::AssertionFailure() << "not finite";
  }
  return is_within(error / scale, 1e-7)
         << ": entry " << worst << " is " << actual(worst) << ", not " << expected(worst);
}

Verdict is_gradient(std::span<const double> gradient, Parameters& parameters, const Loss& loss) {
  for (const auto& [name, slot, learned] : parameters.blocks()) {
    if (!learned) continue;
    Verdict verdict = is_gradient(gradient.subspan(slot.offset, slot.size()),
                                  parameters.values().subspan(slot.offset, slot.size()), loss);
    if (!verdict) return verdict << ", in " << name;
  }
  return ::testing::AssertionSuccess();
}

Verdict is_gradient(ConstLanes<double> gradient, Lanes<double> x, Index lane, const Loss& loss,
                    bool symmetric) {
  const Matrix bar = lane_of(gradient, lane);
  Matrix free = lane_of(x, lane);
  return is_gradient(std::span(bar.data(), bar.size()), std::span(free.data(), free.size()), [&] {
    set_lane(x, lane, symmetric ? Matrix((free + free.transpose()) / 2) : free);
    return loss();
  });
}

double Samples::number() {
  return 2 * uniform(2606, Purpose::resampling, 0, count_++) - 1;
}

Matrix Samples::matrix(Index rows, Index cols) {
  Matrix result(rows, cols);
  for (Index i = 0; i < result.size(); ++i) result(i) = number();
  return result;
}

Matrix Samples::symmetric(Index dim) {
  const Matrix a = matrix(dim, dim);
  return a + a.transpose();
}

Matrix Samples::with_spectrum(const Vector& values) {
  const Matrix axes = principal_axes(symmetric(values.size())).axes;
  const Matrix a = times(axes * values.asDiagonal(), axes.transpose());
  return (a + a.transpose()) / 2;
}

Matrix Samples::covariance(Index dim) {
  return with_spectrum(0.6 + 0.4 * matrix(dim, 1).array());
}

void Samples::fill(Marginal<double>& q) {
  fill<double>(q.mean);
  fill<double>(q.mean_rate);
  for (Index lane = 0; lane < most_lanes; ++lane) {
    const Matrix s = covariance(q.mean.rows);
    const Matrix rate = symmetric(q.mean.rows);
    if (lane >= lanes<double>) continue;
    set_lane(q.covariance, lane, s);
    set_lane(q.covariance_rate, lane, rate);
  }
}

void Samples::disturb(std::span<double> values, double size) {
  for (double& value : values) value += size * number();
}

void Samples::survey(Model& model) {
  const GaussianProcess* const process = model.drift->process();
  if (process == nullptr) return;
  const Matrix points = 1.5 * matrix(process->sites.rows, process->sites.cols);
  process->place(model.parameters, points);
  process->survey(model.parameters, model.diffusion, {points, 7});
}

void Samples::disturb(Parameters& parameters, double size) {
  for (const auto& [name, slot, learned] : parameters.blocks()) {
    if (learned) disturb(parameters.values().subspan(slot.offset, slot.size()), size);
  }
}

ModelOptions model_options(int dim, const std::string& drift, const std::string& diffusion) {
  ModelOptions options;
  options.latent_dim = dim;
  options.drift.kind = drift;
  options.drift.hidden = {3};
  options.drift.degree = 2;
  options.drift.inducing_points = 5;
  options.drift.activation = "tanh";
  options.drift.weight_precision = 0.7;
  options.diffusion.kind = diffusion;
  options.diffusion.hidden = 5;
  return options;
}

Units plain_units(Index dim, Index channels) {
  return {1, {Numbers(channels, 0), Numbers(channels, 1)}, {Numbers(dim, 0), Numbers(dim, 1)}};
}

Units awkward_units(Index dim, Index channels) {
  const auto awkward = [](Index size, double scale) {
    Standardization units;
    for (Index i = 0; i < size; ++i, scale *= i % 2 == 0 ? 0.07 : 5.3) {
      units.scale.push_back(scale);
      units.center.push_back(scale * (1.7 - static_cast<double>(i)));
    }
    return units;
  };
  return {0.37, awkward(channels, 41), awkward(dim, 0.6)};
}

DataMoments awkward_moments(Index channels, Index inputs) {
  const Units units = awkward_units(1, channels);
  DataMoments moments{units.time, units.channels, {}, Numbers(channels, 0.9)};
  moments.ceiling = {Numbers(channels, 9), Numbers(channels, 3)};
  moments.inputs = awkward_units(inputs, 0).states;
  for (Index i = 0; i < channels; ++i) {
    for (Index j = 0; j < channels; ++j) {
      moments.correlation.push_back(std::pow(0.4, std::abs(i - j)));
    }
  }
  return moments;
}

NumberRows to_rows(const Matrix& matrix) {
  NumberRows rows;
  for (Index i = 0; i < matrix.rows(); ++i) rows.push_back(to_numbers(matrix.row(i)));
  return rows;
}

ToyTimes::ToyTimes(const NumberRows& gaps_of_trials, double gap) {
  for (const Numbers& trial : gaps_of_trials) {
    trials.push_back({std::ssize(storage), std::ssize(storage) + std::ssize(trial)});
    ids.push_back("t" + std::to_string(trials.size()));
    for (const double gaps : trial) storage.push_back(gaps * gap);
  }
  time = storage;
  typical_gap = gap;
}

NumberRows ragged_trials() {
  return {
      {3, 4, 4, 4.1, 5, 5 + 1e-9, 8.5, 9.5, 9.6}, {7}, {-2, -2, -1}, {1, 1}, {0, 1e-8}, {0, 2, 3}};
}

Options problem_options(const std::string& posterior, const std::string& drift, int dim) {
  Options options;
  options.model = model_options(dim, drift);
  options.posterior.kind = posterior;
  if (posterior == "elements") {
    const double gap = awkward_moments(1).typical_gap;
    options.posterior.degree = 2;
    options.posterior.min_length = 0.3 * gap;
    options.posterior.max_length = 1.5 * gap;
  } else {
    options.posterior.encoder_size = 3;
    options.posterior.hidden = {4};
    options.posterior.sharpness = 6;
    options.posterior.max_step = 0.4 * awkward_moments(1).typical_gap;
  }
  return options;
}

ToyProblem::ToyProblem(const Options& given, const NumberRows& trials, Index channels,
                       InputTrack known)
    : options(given),
      track(std::move(known)),
      start(
          starting_point(options.model, awkward_moments(channels, track.time.empty() ? 0 : 2), 5)),
      trial_times(trials, start.units.time),
      values(trial_times.time.size() * channels),
      model(spec_of(options.model), start.units),
      posterior(make_posterior(spec_of(options.posterior, spec_of(options.model)), model)) {
  if (!track.time.empty()) trial_times.tracks.assign(trials.size(), &track);
  for (double& value : values) {
    value = samples.number() < -0.6 ? std::numeric_limits<double>::quiet_NaN() : samples.number();
    if (counts_by(options.model.observation.kind)) value = std::round(4 * std::abs(value));
  }
  model.start(options.model, start);
  samples.survey(model);
  whole = part(0, 1);
}

Part ToyProblem::part(Index index, Index count) {
  const MeshRule rule = mesh_rule(spec_of(options.posterior, spec_of(options.model)));
  const Index total = cut_mesh(trial_times, rule, {}).total_segments;
  const Index channels = model.channels();
  const Index reach = FirstGuess::reach(model.dim(), channels);

  Part result;
  Partition& partition = result.partition;
  partition.trial_times = &trial_times;
  partition.mesh = cut_mesh(trial_times, rule, even_part(total, index, count));
  partition.channels = channels;
  if (const auto& segments = partition.mesh.segments; !segments.empty()) {
    partition.rows = {std::max<Index>(segments.front().rows.begin - reach, 0),
                      std::min(segments.back().rows.end + reach, std::ssize(trial_times.time))};
    partition.values.assign(values.begin() + partition.rows.begin * channels,
                            values.begin() + partition.rows.end * channels);
    result.offset = posterior->points_of(segments.front()).begin * posterior->point_size();
    result.points.resize(posterior->points_of(segments.back()).end * posterior->point_size() -
                         result.offset);
  }
  posterior->start(partition, start, model.parameters, result.points);
  return result;
}

void ToyProblem::disturb() {
  samples.disturb(model.parameters, 0.3);
  samples.disturb(whole.points, 0.3);
}

Evaluation evaluate(Objective& objective, const ToyProblem& problem, const Part& part, Pass pass) {
  const Range all{0, std::ssize(part.partition.mesh.segments)};
  if (pass.runs.empty()) pass.runs = std::span(&all, 1);
  Evaluation result{0, Numbers(problem.model.parameters.size()), Numbers(part.points.size())};
  const Gradient gradient{result.shared, result.points};
  result.loss = objective.evaluate(pass, part.points, &gradient);
  return result;
}

}  // namespace hsde
