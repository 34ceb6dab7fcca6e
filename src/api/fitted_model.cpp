#include "hsde/fitted_model.hpp"

#include "analysis/vector_field.hpp"
#include "store/results.hpp"
#include "store/run_folder.hpp"

namespace hsde {
namespace {

std::map<std::string, Array> by_name(const std::vector<NamedArray>& arrays) {
  std::map<std::string, Array> named;
  for (const auto& [name, shape, values] : arrays)
    named[name] = {{shape.begin(), shape.end()}, values};
  return named;
}

}  // namespace

const Fitted& FittedModel::contents() const {
  if (!contents_) refuse("The FittedModel is empty. Take one from `fit` or `load`.");
  return *contents_;
}

const std::string& FittedModel::id() const {
  return contents().id;
}

const Options& FittedModel::options() const {
  return contents().plan.recipe.deck;
}

const Summary& FittedModel::summary() const {
  return contents().summary;
}

const std::vector<std::string>& FittedModel::channels() const {
  return contents().data.channels();
}

std::vector<std::string> FittedModel::state_names() const {
  return contents().state_names();
}

std::vector<std::string> FittedModel::trial_ids() const {
  return contents().data.trial_ids();
}

std::map<std::string, Array> FittedModel::parameters() const {
  return by_name(contents().model().describe());
}

std::map<std::string, Array> FittedModel::standard_errors() const {
  return by_name(contents().standard_errors());
}

std::string FittedModel::equations() const {
  return contents().equations_text();
}

DriftValues FittedModel::drift(const Array& states, const Numbers& inputs) const {
  const Model& model = contents().model();
  if (states.shape.size() != 2 || states.shape[1] != model.dim() ||
      states.shape[0] * states.shape[1] != std::ssize(states.values))
    refuse("The model has {} state(s). Give each point a row of as many numbers.", model.dim());
  if (!inputs.empty() && std::ssize(inputs) != model.inputs())
    refuse("The model has {} known input(s). Give a number for each, or none.", model.inputs());
  Vector standard = Vector::Zero(model.inputs());
  for (Index u = 0; u < std::ssize(inputs); ++u)
    standard(u) = model.units.inputs.to_internal(u, inputs[u]);
  return drift_values(model,
                      Eigen::Map<const Matrix>(states.values.data(), states.shape[0], model.dim()),
                      standard);
}

FittedModel load(MPI_Comm comm, const std::filesystem::path& run,
                 std::shared_ptr<const UserDrift> drift) {
  const Communicator ranks(comm);
  const std::filesystem::path path = run.extension() == ".h5" ? run : run / run_file::results;
  ranks.on_root([&] {
    if (file_exists(path)) return;
    refuse("There is no {}. {}", path.string(),
           file_exists(run / run_file::checkpoint) ? "Finish the fit with `hsde fit --resume`."
                                                   : "Give the folder that `hsde fit` wrote.");
  });
  const bool own_drift = drift != nullptr;
  const StoredRun stored(ranks, path, std::move(drift));
  if (own_drift && !std::holds_alternative<UserSpec>(spec_of(stored.recipe().deck.model).drift)) {
    refuse("{} has a built-in drift. Load it without one of your own.", path.string());
  }
  return FittedModel(std::make_shared<const Fitted>(read_results(stored, path)));
}

void save(MPI_Comm comm, const FittedModel& model, const std::filesystem::path& folder,
          bool replace) {
  const Communicator ranks(comm);
  const Fitted& fitted = model.contents();
  // Whatever would refuse the writing does so before an older run is gone.
  static_cast<void>(fitted.problem(fitted.data_on(ranks)));
  OutputFolder out(ranks, folder, {fitted.file});
  FileNames names = results_of(fitted.plan);
  names.push_back(run_file::summary);
  out.claim(names);
  out.lock();
  if (holds_run(out)) {
    if (!replace)
      refuse("{} already holds a run. Replace it, or choose another folder.", folder.string());
    remove_run(out);
  }
  write_results(out, fitted, ranks.root_only({}));
  if (fitted.summary.ranks > 0) write_summary(out, fitted);
}

}  // namespace hsde
