#include <fmt/format.h>

#include <map>
#include <numbers>

#include "data/refusal.hpp"
#include "support/samples.hpp"

namespace hsde {
namespace {

constexpr std::array<std::pair<int, Index>, 4> shapes{{{1, 1}, {2, 5}, {3, 3}, {4, 2}}};  // K, D

using Arrays = std::map<std::string, Matrix>;

Arrays described(const Model& model) {
  Arrays arrays;
  for (const auto& [name, shape, values] : model.describe()) {
    arrays[name] = Eigen::Map<const Matrix>(values.data(), shape[0], std::ssize(values) / shape[0]);
  }
  return arrays;
}

/// Random parameters and marginals.
struct RandomModel {
  RandomModel(int dim, Index channels)
      : model(spec_of(model_options(dim, "linear")), awkward_units(dim, channels)),
        kernels(model),
        q(dim),
        q_bar(dim) {
    samples.disturb(model.parameters.values(), 0.7);
    samples.fill(q);
    samples.fill(q_bar);  // to be overwritten
    kernels.refresh();
  }

  /// The mean and covariance of a lane of q, in the user's units.
  [[nodiscard]] std::pair<Matrix, Matrix> in_user_units(Index lane) const {
    const Matrix scale = as_vector(model.units.states.scale).asDiagonal();
    return {as_vector(model.units.states.center) + times(scale, lane_of(q.mean, lane)),
            times(times(scale, lane_of(q.covariance, lane)), scale)};
  }

  void expect_gradients(const std::function<Pack<double>(Marginal<double>*)>& term) {
    term(&q_bar);
    Numbers gradient(model.parameters.size());
    kernels.flush_gradient(gradient);
    const Loss loss = [&] {
      kernels.refresh();
      return sum(term(nullptr));
    };
    EXPECT_TRUE(is_gradient(gradient, model.parameters, loss));
    for (const Index lane : {0, 1}) {
      EXPECT_TRUE(is_gradient(q_bar.mean, q.mean, lane, loss));
      EXPECT_TRUE(is_gradient(q_bar.covariance, q.covariance, lane, loss, true));
    }
  }

  Samples samples;
  Model model;
  ModelKernels<double> kernels;
  Marginal<double> q, q_bar;
};

TEST(Likelihood, IsTheExpectedLogDensityOfTheCellsPresent) {
  for (const auto& [dim, channels] : shapes) {
    SCOPED_TRACE(fmt::format("K = {}, D = {}", dim, channels));
    RandomModel at(dim, channels);
    Observed<double> y(channels);
    at.samples.fill<double>(y.value);
    for (Index lane = 0; lane < lanes<double>; ++lane) {
      for (Index d = 0; d < channels; ++d) y.weight(d).set(lane, (lane + d) % 3 == 1 ? 0 : 1);
    }
    const auto loss = [&](Marginal<double>* q_bar) {
      return at.kernels.likelihood->expected_loss(at.q, y, q_bar);
    };

    Arrays arrays = described(at.model);
    const Matrix& c = arrays["observation.matrix"];
    for (Index lane = 0; lane < lanes<double>; ++lane) {
      const auto [m, s] = at.in_user_units(lane);
      const Matrix mean = times(c, m) + arrays["observation.offset"];
      const Matrix covariance = times(times(c, s), c.transpose());
      double expected = 0;
      for (Index d = 0; d < channels; ++d) {
        const double error = at.model.units.channels.to_user(d, y.value(d)[lane]) - mean(d);
        const double variance = std::pow(arrays["observation.noise"](d), 2);
        expected += y.weight(d)[lane] / 2 *
                    ((error * error + covariance(d, d)) / variance +
                     std::log(2 * std::numbers::pi * variance));
      }
      EXPECT_TRUE(is_close(loss(nullptr)[lane], expected, 1e-13));
    }
    at.expect_gradients(loss);
  }
}

double gaussian_kl(const Matrix& m, const Matrix& s, const Matrix& mean, const Matrix& covariance) {
  const Matrix whiten = lower_inverse(cholesky(covariance).value());
  const Matrix root = times(whiten, cholesky(s).value());
  return (root.squaredNorm() + times(whiten, m - mean).squaredNorm() -
          static_cast<double>(m.size())) /
             2 -
         root.diagonal().array().log().sum();
}

TEST(InitialLaw, DivergenceIsTheGaussianKl) {
  for (const int dim : {1, 2, 5}) {
    RandomModel at(dim, 1);
    set_lane(at.q.covariance, 1, Matrix::Identity(dim, dim));
    Pack<double> weight = 0.5;
    weight.set(1, 3);
    const auto kl = [&](Marginal<double>* q_bar) {
      return at.kernels.initial.divergence(at.q, weight, q_bar);
    };
    Arrays arrays = described(at.model);
    for (const Index lane : {0, 1}) {
      const auto [m, s] = at.in_user_units(lane);
      const double expected =
          gaussian_kl(m, s, arrays["initial.mean"], arrays["initial.covariance"]);
      EXPECT_TRUE(is_close(kl(nullptr)[lane], weight[lane] * expected, 1e-12));
    }
    at.expect_gradients(kl);
  }
}

TEST(InitialLaw, PenaltyIsTheDivergenceOfTheBroadLaw) {
  RandomModel at(3, 1);
  const double penalty = at.kernels.initial.penalty();
  Numbers gradient(at.model.parameters.size());
  at.kernels.flush_gradient(gradient);

  set_lanes(at.q.mean, as_matrix(at.model.parameters[at.model.initial.broad_mean]));
  set_identity(at.q.covariance);
  EXPECT_TRUE(is_close(penalty, at.kernels.initial.divergence(at.q, 1, nullptr)[0], 1e-14));
  EXPECT_TRUE(is_gradient(gradient, at.model.parameters, [&] {
    at.kernels.refresh();
    return at.kernels.initial.penalty();
  }));
}

TEST(InitialLaw, DrawsHaveItsMeanAndCovariance) {
  RandomModel at(3, 1);
  const Batch<double> z(3, 4);  // the axes, and zero
  set_identity(z);
  for (Index j = 0; j < z.cols; ++j) at.kernels.initial.draw(z.column(j));
  const Matrix x = as_vector(at.model.units.states.scale).asDiagonal() * lane_of(z, 0);
  const Matrix root = x.leftCols(3).colwise() - x.col(3);
  Arrays arrays = described(at.model);
  EXPECT_TRUE(
      is_close(x.col(3) + as_vector(at.model.units.states.center), arrays["initial.mean"], 1e-14));
  EXPECT_TRUE(is_close(times(root, root.transpose()), arrays["initial.covariance"], 1e-13));
}

/// Gives every parameter of a linear model a random value, and returns the values.
Arrays give_everything(ModelOptions& options, Index channels) {
  Samples samples;
  const Index dim = *options.latent_dim;
  Arrays given;
  const auto rows = [&](const char* name, const Matrix& a) { return to_rows(given[name] = a); };
  const auto list = [&](const char* name, const Matrix& a) { return to_numbers(given[name] = a); };
  options.drift.matrix = rows("drift.matrix", samples.matrix(dim, dim));
  options.drift.offset = list("drift.offset", samples.matrix(dim, 1));
  options.diffusion.scale = rows("diffusion.scale", cholesky(samples.covariance(dim)).value());
  options.observation.matrix = rows("observation.matrix", samples.matrix(channels, dim));
  options.observation.offset = list("observation.offset", samples.matrix(channels, 1));
  options.observation.noise = list("observation.noise", samples.matrix(channels, 1).cwiseAbs());
  options.initial.mean = list("initial.mean", samples.matrix(dim, 1));
  options.initial.covariance = rows("initial.covariance", samples.covariance(dim));
  return given;
}

std::unique_ptr<Model> started(const ModelOptions& options, Index channels) {
  const StartingPoint start = starting_point(options, awkward_moments(channels), 1);
  auto model = std::make_unique<Model>(spec_of(options), start.units);
  model->start(options, start);
  return model;
}

TEST(Model, DescribesWhatWasGiven) {
  for (const auto& [dim, channels] : shapes) {
    for (const bool with_readout : {true, false}) {
      ModelOptions options = model_options(dim, "linear", "full");
      Arrays given = give_everything(options, channels);
      if (!with_readout) {
        options.observation.matrix.clear();
        given.erase("observation.matrix");
      }
      Arrays arrays = described(*started(options, channels));
      for (const auto& [name, value] : given) {
        EXPECT_TRUE(is_close(arrays[name], value, 1e-11))
            << name << ", K = " << dim << ", read-out " << with_readout;
      }
    }
  }
}

TEST(Model, DescribesAGivenDiffusionByItsCovariance) {
  ModelOptions options = model_options(2, "linear", "full");
  options.diffusion.scale = NumberRows{{0, -2}, {1, 1}};
  const Matrix g = described(*started(options, 2))["diffusion.scale"];
  EXPECT_TRUE(is_close(times(g, g.transpose()), Matrix{{4, -2}, {-2, 2}}, 1e-14));

  options.diffusion = {"diagonal", Numbers{0.3}};
  const auto model = started(options, 2);
  EXPECT_TRUE(is_close(model->diffusion.sd(model->parameters, model->units), {0.3, 0.3}, 1e-14));
}

TEST(Model, KeepsWhatIsFixedInTheUsersUnitsAndLearnsTheRest) {
  for (const char* fixed : {"drift", "drift.matrix", "drift.offset", "diffusion", "observation",
                            "observation.matrix", "observation.offset", "observation.noise",
                            "initial", "initial.mean", "initial.covariance"}) {
    ModelOptions options = model_options(2, "linear", "full");
    options.fixed = {fixed};
    const Arrays given = give_everything(options, 3);
    const auto model = started(options, 3);

    Numbers step(model->parameters.size());
    Samples().disturb(step, 0.5);
    model->parameters.zero_fixed(step);
    for (std::size_t i = 0; i < step.size(); ++i) model->parameters.values()[i] += step[i];
    Arrays arrays = described(*model);
    for (const auto& [name, value] : given) {
      EXPECT_EQ(static_cast<bool>(is_close(arrays[name], value, 1e-11)), name.starts_with(fixed))
          << name << ", with " << fixed << " fixed";
    }
  }
}

TEST(Model, ReportsWhatHasFallenToItsFloor) {
  const auto model = started(model_options(3, "linear", "full"), 2);
  Parameters& parameters = model->parameters;
  EXPECT_TRUE(model->diffusion.at_floor(parameters).empty());
  EXPECT_TRUE(model->likelihood->at_floor(parameters).empty());
  for (Index i = 0; i < parameters.size(); ++i) {
    if (std::isfinite(parameters.floors()[i])) parameters.values()[i] = parameters.floors()[i];
  }
  EXPECT_EQ(model->diffusion.at_floor(parameters), (std::vector<Index>{0, 1, 2}));
  EXPECT_EQ(model->likelihood->at_floor(parameters), (std::vector<Index>{0, 1}));
  EXPECT_TRUE(is_close(described(*model)["observation.noise"],
                       1e-3 * as_vector(model->units.channels.scale), 1e-14));
}

TEST(Model, RefusesValuesThatCannotBe) {
  const auto with = [](auto change) {
    return [=] {
      ModelOptions options = model_options(2, "linear");
      change(options);
      return started(options, 2);
    };
  };
  EXPECT_TRUE(refuses(with([](auto& o) {
                        o.drift.matrix = {{1, 2}};
                      }),
                      {"drift.matrix", "2 rows"}));
  EXPECT_TRUE(refuses(with([](auto& o) { o.drift.kind = "nueral"; }), {"\"neural\""}));
  EXPECT_TRUE(refuses(with([](auto& o) {
                        o.initial.covariance = {{1, 2}, {2, 1}};
                      }),
                      {"initial.covariance", "positive definite"}));
  EXPECT_TRUE(refuses(with([](auto& o) {
                        o.diffusion.scale = NumberRows{{1, 0}, {1, 1}};
                      }),
                      {"not diagonal"}));
  // Rounding leaves the last pivot of G G^T positive for some of these.
  for (const double x : {0.1, 0.3, 0.7, 1.0, 1.1, 1.3}) {
    EXPECT_TRUE(refuses(with([=](auto& o) {
                          o.diffusion = {"full", NumberRows{{x, 1}, {3 * x, 3}}};
                        }),
                        {"singular"}))
        << x;
  }
}

}  // namespace
}  // namespace hsde
