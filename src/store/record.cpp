#include "store/record.hpp"

#include <algorithm>

#include "deck/deck.hpp"
#include "store/versions.hpp"

namespace hsde {
namespace {

constexpr Index mesh_columns = 3;
constexpr const char* log_scale_name = "internal/units/channel_log_scale";

/// [segments, 3]: the trial, the start and the length.
Numbers mesh_rows(const Partition& partition) {
  Numbers rows;
  for (const Segment& segment : partition.mesh.segments) {
    rows.insert(rows.end(), {static_cast<double>(segment.trial), segment.start, segment.length});
  }
  return rows;
}

/// Calls `visit(name, numbers)` for each array of `units`.
template <class SomeUnits, class Visit>
void for_each_scaling(SomeUnits& units, bool forced, Visit visit) {
  visit("internal/units/channel_center", units.channels.center);
  visit("internal/units/channel_scale", units.channels.scale);
  visit("internal/units/state_center", units.states.center);
  visit("internal/units/state_scale", units.states.scale);
  if (!forced) return;
  visit("internal/units/input_center", units.inputs.center);
  visit("internal/units/input_scale", units.inputs.scale);
}

std::string dataset_of(std::string array) {
  std::ranges::replace(array, '.', '/');
  return "model/" + array;
}

/// Format 1 has none.
void read_uncertainty(const Hdf5Reader& file, Model& model) {
  if (!file.has("internal/uncertainty")) return;
  auto& [of, offsets] = model.uncertainty;
  of = static_cast<Uncertainty::Of>(file.scalar<std::int64_t>("internal/uncertainty"));
  if (of == Uncertainty::Of::nothing || of == Uncertainty::Of::weights) return;
  offsets = Matrix::Zero(Uncertainty::draws, model.parameters.size());
  for (const auto& [name, slot, learned] : model.parameters.blocks()) {
    if (!file.has("internal/draws/" + name)) continue;
    const Numbers own = file.read<double>("internal/draws/" + name);
    if (std::ssize(own) != offsets.rows() * slot.size()) file.fail(name + " has other draws");
    offsets.middleCols(slot.offset, slot.size()) =
        Eigen::Map<const Matrix>(own.data(), offsets.rows(), slot.size());
  }
}

std::string rival_group(std::size_t n) {
  return fmt::format("rivals/{}/", n + 1);
}

void add_rival(Hdf5Writer& file, const std::string& group, const Rival& rival) {
  const Model& model = *rival.model;
  file.add(group + "share", rival.share);
  file.add_text(group + "deck", write_deck(rival.recipe.deck));
  file.add(group + "uncertainty", static_cast<std::int64_t>(model.uncertainty.of));
  file.add(group + "state_center", model.units.states.center);
  file.add(group + "state_scale", model.units.states.scale);
  for (const auto& [name, slot, learned] : model.parameters.blocks()) {
    file.add(group + "parameters/" + name,
             model.parameters.values().subspan(slot.offset, slot.size()), {slot.rows, slot.cols});
  }
}

void read_block(const Hdf5Reader& file, const std::string& name, View<double> block) {
  const Numbers values = file.read<double>(name);
  if (std::ssize(values) != block.size()) file.fail(name + " has another shape");
  std::ranges::copy(values, block.data);
}

}  // namespace

Record::Record(Hdf5Writer& file, const Recipe& recipe, const Problem& problem,
               const std::optional<Equations>& equations, std::span<const Rival> rivals)
    : mesh_(mesh_rows(problem.partition)), points_(problem.points->get()) {
  const Model& model = *problem.model;
  file.add_attribute("format_version", format_version);
  for (const auto& [name, version] : versions()) file.add_text("versions/" + name, version);
  file.add_text("deck", write_deck(recipe.deck));
  file.add_text("fit", id_of(model));
  file.add_text("internal/given_deck", write_deck(recipe.given));
  file.add("internal/inferred", std::int64_t{recipe.inferred ? 1 : 0});
  if (recipe.refined_degree)
    file.add("internal/refined_degree", std::int64_t{*recipe.refined_degree});
  problem.data->store(file, rows_);

  for (const NamedArray& array : model.describe())
    file.add(dataset_of(array.name), array.values, array.shape);
  file.add("internal/units/time", model.units.time);
  if (const Numbers& logs = model.units.channels.log_scale; !logs.empty())
    file.add(log_scale_name, logs);
  for_each_scaling(model.units, model.inputs() > 0,
                   [&](const char* name, const Numbers& x) { file.add(name, x); });
  for (const auto& [name, slot, learned] : model.parameters.blocks()) {
    file.add("internal/parameters/" + name,
             model.parameters.values().subspan(slot.offset, slot.size()), {slot.rows, slot.cols});
    const Matrix& offsets = model.uncertainty.offsets;
    if (offsets.size() == 0 || offsets.middleCols(slot.offset, slot.size()).isZero(0)) continue;
    Matrix own = offsets.middleCols(slot.offset, slot.size());
    file.add("internal/draws/" + name, entries_of(own), {own.rows(), own.cols()});
  }
  file.add("internal/uncertainty", static_cast<std::int64_t>(model.uncertainty.of));
  for (std::size_t n = 0; n < rivals.size(); ++n) add_rival(file, rival_group(n), rivals[n]);
  file.add_rows("internal/mesh", mesh_, {mesh_columns});
  file.add_rows("internal/points", points_.first(problem.points->owned().size()),
                {problem.point_size()});
  if (!equations || equations->empty()) return;
  Numbers rows;
  for (const EquationTerm& term : *equations) {
    rows.insert(rows.end(),
                {term.coefficient, term.low, term.high, static_cast<double>(term.status)});
  }
  file.add("internal/equations", rows, {std::ssize(*equations), 4});
}

StoredRun::StoredRun(const Communicator& comm, const std::filesystem::path& path,
                     std::shared_ptr<const UserDrift> drift)
    : path_(path), file_(comm, path), format_(file_.agreed([](const Hdf5Reader& file) {
        return file.attribute("format_version");
      })) {
  if (format_ > format_version) {
    refuse("{} has format {}, and this hsde reads up to {}. Use a newer hsde.", path.string(),
           format_, format_version);
  }
  recipe_.deck = parse_deck(file_.scalar<std::string>("deck"), path);
  recipe_.deck.model.drift.user = std::move(drift);
  recipe_.given = parse_deck(file_.scalar<std::string>("internal/given_deck"), path);
  if (format_ == 1) {  // It wrote these three also where the user had left them out.
    for (const auto& [key, usual] : {std::pair{&recipe_.given.model.drift.kind, "neural"},
                                     {&recipe_.given.posterior.kind, "elements"},
                                     {&recipe_.given.train.optimizer, "adam"}}) {
      if (*key == usual) key->clear();
    }
  }
  recipe_.inferred = file_.scalar<std::int64_t>("internal/inferred") != 0;
  if (file_.has("internal/refined_degree"))
    recipe_.refined_degree =
        static_cast<int>(file_.scalar<std::int64_t>("internal/refined_degree"));
  recipe_.units.time = file_.scalar<double>("internal/units/time");
  for_each_scaling(recipe_.units, file_.has("internal/units/input_scale"),
                   [&](const char* name, Numbers& x) { x = file_.read<double>(name); });
  if (file_.has(log_scale_name))
    recipe_.units.channels.log_scale = file_.read<double>(log_scale_name);
  if (file_.has("data/channel")) recipe_.channels = file_.read<std::string>("data/channel");
  if (file_.has("data/input")) recipe_.inputs = file_.read<std::string>("data/input");
}

void StoredRun::read_parameters(Model& model) const {
  const Hdf5Reader& file = file_.file();
  const bool is_users = recipe_.deck.model.drift.user != nullptr;
  file_.comm().together([&] {
    read_uncertainty(file, model);
    for (const auto& [name, slot, learned] : model.parameters.blocks()) {
      if (is_users && name.starts_with("drift.") && !file.has("internal/parameters/" + name)) {
        refuse(R"(The run was fitted without the parameter "{}". Give the drift that it had.)",
               name);
      }
      read_block(file, "internal/parameters/" + name, model.parameters[slot]);
    }
    if (!is_users || !file.has("model")) return;
    // The units of a user's parameters follow their starting values, which may have changed.
    for (const auto& [name, shape, values] : model.describe()) {
      if (!name.starts_with("drift.") || values[0] == 0) continue;
      const Index entry = model.parameters.slot(name).offset;
      const double factor = file.scalar<double>(dataset_of(name)) / values[0];
      model.parameters.values()[entry] *= factor;
      if (model.uncertainty.offsets.size() > 0) model.uncertainty.offsets.col(entry) *= factor;
    }
  });
}

void StoredRun::read_values(Problem& problem) const {
  read_parameters(*problem.model);
  const Numbers mesh = mesh_rows(problem.partition);
  Numbers stored(mesh.size());
  file_.read_rows("internal/mesh", file_.comm().local_range(problem.segments()), mesh_columns,
                  stored);
  file_.comm().together([&] {
    const auto near = [](double a, double b) {
      return std::abs(a - b) <= 1e-9 * (1 + std::abs(a));
    };
    if (!std::equal(mesh.begin(), mesh.end(), stored.begin(), near)) {
      file_.file().fail("its mesh is not that of its data");
    }
  });
  file_.read_rows("internal/points", *problem.points, problem.point_size());
  problem.points->update_ghosts();
}

std::optional<Equations> StoredRun::equations(const Plan& plan) const {
  if (!file_.has("internal/equations")) return {};
  return equations_from(file_.read<double>("internal/equations"), plan);
}

std::vector<Rival> StoredRun::rivals() const {
  std::vector<Rival> rivals;
  while (file_.has(rival_group(rivals.size()) + "share")) {
    const std::string group = rival_group(rivals.size());
    Recipe recipe = recipe_;
    recipe.deck = parse_deck(file_.scalar<std::string>(group + "deck"), path_);
    recipe.refined_degree.reset();
    recipe.units.states = {file_.read<double>(group + "state_center"),
                           file_.read<double>(group + "state_scale")};
    const std::shared_ptr<Model> model = Plan(recipe).make_model();
    model->uncertainty.of =
        static_cast<Uncertainty::Of>(file_.scalar<std::int64_t>(group + "uncertainty"));
    file_.comm().together([&] {
      for (const auto& [name, slot, learned] : model->parameters.blocks())
        read_block(file_.file(), group + "parameters/" + name, model->parameters[slot]);
    });
    rivals.push_back({recipe, model, file_.scalar<double>(group + "share")});
  }
  return rivals;
}

Equations equations_from(const Numbers& rows, const Plan& plan) {
  Equations equations = list_terms(plan);
  if (rows.size() != 4 * equations.size()) return {};
  for (const double* row = rows.data(); EquationTerm & term : equations) {
    term = {term.state, term.term, row[0],
            row[1],     row[2],    static_cast<EquationTerm::Status>(row[3])};
    row += 4;
  }
  return equations;
}

}  // namespace hsde
