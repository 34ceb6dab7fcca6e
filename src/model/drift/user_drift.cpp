#include <algorithm>
#include <cctype>
#include <set>

#include "base/fail.hpp"
#include "hsde/drift.hpp"
#include "model/drift/drift.hpp"
#include "model/part.hpp"

namespace hsde {
namespace {

double scale_of(const UserDrift::Parameter& parameter) {
  if (parameter.scale > 0) return parameter.scale;
  return parameter.value != 0 ? std::abs(parameter.value) : 1;
}

UserDrift::Signature checked_signature(const UserDrift& drift, Index states, Index inputs) {
  UserDrift::Signature signature = drift.signature();
  if (signature.states != states || signature.inputs != inputs) {
    refuse("The drift takes {} state(s) and {} input(s), and is given {} and {}. Make them agree.",
           signature.states, signature.inputs, states, inputs);
  }
  std::set<std::string> names;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  for (const auto& [name, value, learned, scale] : signature.parameters) {
    if (name.empty() || !std::all_of(name.begin(), name.end(), is_plain) ||
        !names.insert(name).second || !std::isfinite(value + scale)) {
      refuse(R"(The drift's parameter "{}" needs a name of its own, of letters, digits and )"
             "underscores, and a finite value.",
             name);
    }
  }
  return signature;
}

template <class T>
class UserKernel;

/// The caller's drift, between two changes of units.
class AdaptedDrift : public DriftWith<AdaptedDrift, UserKernel> {
 public:
  AdaptedDrift(const UserSpec& spec, const ModelSpec& model, Parameters& parameters,
               Units model_units)
      : user(spec.drift),
        units(std::move(model_units)),
        signature(checked_signature(*user, model.dim, units.inputs.size())),
        slot{parameters.size(), std::ssize(signature.parameters), 1} {
    for (const auto& parameter : signature.parameters) {
      parameters.add("drift." + parameter.name, 1, 1,
                     parameter.learned && model.learned.user_drift);
      scales.push_back(scale_of(parameter));
    }
  }

  void start(Parameters& parameters, const DriftOptions& /*given*/,
             const StartingPoint& /*start*/) const override {
    for (Index p = 0; p < slot.rows; ++p) {
      parameters[slot](p) = signature.parameters[p].value / scales[p];
    }
  }

  void describe(const Parameters& parameters, const Units& /*units*/,
                std::vector<NamedArray>& arrays) const override {
    for (Index p = 0; p < slot.rows; ++p) {
      arrays.push_back(
          {"drift." + signature.parameters[p].name, {}, {parameters[slot](p) * scales[p]}});
    }
  }

  std::shared_ptr<const UserDrift> user;
  Units units;
  UserDrift::Signature signature;
  Slot slot;  // of all its blocks
  Numbers scales;
};

/// Calls the drift lane by lane. Jets go up to the Jacobian, whose adjoint takes central
/// differences of the first derivatives.
template <class T>
class UserKernel final : public DriftKernel<T> {
 public:
  UserKernel(const AdaptedDrift& drift, WorkingParameters<T>& parameters, const JetShape& shape)
      : drift_(&drift),
        dim_(drift.signature.states),
        velocity_(velocity_units(drift.units).scale),
        values_(parameters[drift.slot]),
        values_bar_(parameters.bar(drift.slot)),
        has_jacobian_(shape.order() > 0),
        state_(dim_),
        parameters_(values_.rows),
        inputs_(drift.signature.inputs),
        f_(dim_),
        by_state_(dim_ * dim_),
        by_parameter_(dim_ * values_.rows) {}

  void forward(const DriftArguments<T>& at, Lanes<T> jet) override {
    at_ = at;
    for_each_point([&](Index point, Index lane) {
      drift_->user->value(place(lane), f_);
      for (Index i = 0; i < dim_; ++i) add_to(jet(i, point), lane, f_[i] / velocity_[i]);
      if (!has_jacobian_) return;
      differentiate(lane);
      for_each_entry(jet.columns(1, dim_), [&](Index i, Index j) {
        add_to(jet(i, 1 + j), lane, by_state_[i * dim_ + j] * scale(j) / velocity_[i]);
      });
    });
  }

  void backward(ConstLanes<T> jet_bar, Lanes<T> state_bar) override {
    constexpr double step = 1e-5;
    for_each_point([&](Index point, Index lane) {
      pull_back(jet_bar.column(point), 1, lane, state_bar.column(point));
      for (Index j = 0; has_jacobian_ && j < dim_; ++j) {
        const double kept = state_[j];
        for (const double side : {step, -step}) {
          state_[j] = kept + side * scale(j);
          pull_back(jet_bar.column(1 + j), 1 / (2 * side), lane, state_bar);
        }
        state_[j] = kept;
      }
    });
  }

 private:
  static void add_to(Pack<T>& pack, Index lane, double term) {
    pack.set(lane, static_cast<T>(pack[lane] + term));
  }
  [[nodiscard]] double scale(Index k) const { return drift_->units.states.scale[k]; }
  [[nodiscard]] UserDrift::Point place(Index lane) const {
    return {state_, parameters_, at_.time[lane] * drift_->units.time, inputs_};
  }

  /// Calls `visit(point, lane)` with the caller's arguments in place.
  template <class Visit>
  void for_each_point(Visit visit) {
    const Units& units = drift_->units;
    for (Index p = 0; p < values_.rows; ++p) parameters_[p] = values_(p) * drift_->scales[p];
    for (Index lane = 0; lane < lanes<T>; ++lane) {
      for (Index u = 0; u < units.inputs.size(); ++u) {
        inputs_[u] = units.inputs.to_user(u, at_.inputs(u)[lane]);
      }
      for (Index point = 0; point < at_.state.cols; ++point) {
        for (Index k = 0; k < dim_; ++k) {
          state_[k] = units.states.to_user(k, at_.state(k, point)[lane]);
        }
        visit(point, lane);
      }
    }
  }

  void differentiate(Index lane) {
    std::fill(by_state_.begin(), by_state_.end(), 0);
    std::fill(by_parameter_.begin(), by_parameter_.end(), 0);
    drift_->user->derivatives(place(lane), by_state_, by_parameter_);
  }

  /// Adds the gradient of `factor` f_bar . f at the present state.
  void pull_back(ConstLanes<T> f_bar, double factor, Index lane, Lanes<T> state_bar) {
    differentiate(lane);
    for (Index i = 0; i < dim_; ++i) {
      const double weight = factor * f_bar(i)[lane] / velocity_[i];
      for (Index k = 0; k < dim_; ++k) {
        add_to(state_bar(k), lane, weight * by_state_[i * dim_ + k] * scale(k));
      }
      for (Index p = 0; p < values_.rows; ++p) {
        add_to(values_bar_(p), lane,
               weight * by_parameter_[i * values_.rows + p] * drift_->scales[p]);
      }
    }
  }

  const AdaptedDrift* drift_;
  Index dim_;
  Numbers velocity_;
  Shared<T> values_;
  Lanes<T> values_bar_;
  bool has_jacobian_;
  DriftArguments<T> at_;
  Numbers state_, parameters_, inputs_, f_, by_state_, by_parameter_;  // in the caller's units
};

}  // namespace

std::unique_ptr<Drift> make_drift(const UserSpec& spec, const ModelSpec& model,
                                  Parameters& parameters, const Units& units) {
  if (!spec.drift) {
    refuse(R"(A drift of the kind "user" lives in the C++ program that defines it, and cannot be )"
           "evaluated here. Give it to hsde::load in that program, or fit a built-in kind.");
  }
  return std::make_unique<AdaptedDrift>(spec, model, parameters, units);
}

GradientCheck check_gradient(const UserDrift& drift, const Numbers& state, double time,
                             const Numbers& inputs) {
  const auto signature = checked_signature(drift, std::ssize(state), std::ssize(inputs));
  const Index dim = signature.states;
  const Index count = std::ssize(signature.parameters);
  Numbers arguments = state;  // then the parameters
  Numbers sizes;
  for (const double x : state) sizes.push_back(x != 0 ? std::abs(x) : 1);
  for (const auto& parameter : signature.parameters) {
    arguments.push_back(parameter.value);
    sizes.push_back(scale_of(parameter));
  }
  const UserDrift::Point at{std::span(arguments).first(dim), std::span(arguments).last(count), time,
                            inputs};
  Numbers by_state(dim * dim);
  Numbers by_parameter(dim * count);
  drift.derivatives(at, by_state, by_parameter);
  Matrix given(dim, dim + count);
  given.leftCols(dim) = Eigen::Map<const Matrix>(by_state.data(), dim, dim);
  given.rightCols(count) = Eigen::Map<const Matrix>(by_parameter.data(), dim, count);

  Matrix expected = Matrix::Zero(dim, dim + count);
  Numbers f(dim);
  for (Index j = 0; j < expected.cols(); ++j) {
    const double kept = arguments[j];
    for (const double step : {1e-5 * sizes[j], -1e-5 * sizes[j]}) {
      arguments[j] = kept + step;
      drift.value(at, f);
      expected.col(j) += as_vector(f) / (2 * step);
    }
    arguments[j] = kept;
  }

  const Vector change = (expected.cwiseAbs() * as_vector(sizes).asDiagonal()).rowwise().sum();
  Matrix errors = change.cwiseMax(1e-300).cwiseInverse().asDiagonal() *
                  (given - expected).cwiseAbs() * as_vector(sizes).asDiagonal();
  errors = errors.array().isNaN().select(HUGE_VAL, errors);
  Index i = 0;
  Index j = 0;
  const double error = errors.maxCoeff(&i, &j);
  return {error < 1e-6, error,
          fmt::format("d f[{}] / d {} is given as {}, and differences give {}", i,
                      j < dim ? fmt::format("x[{}]", j) : signature.parameters[j - dim].name,
                      given(i, j), expected(i, j))};
}

}  // namespace hsde
