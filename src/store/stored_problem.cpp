#include "store/stored_problem.hpp"

#include <algorithm>
#include <bit>

#include "deck/deck.hpp"
#include "store/versions.hpp"

namespace hsde {
namespace {

constexpr Index mesh_columns = 3;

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

}  // namespace

ProblemRecord::ProblemRecord(Hdf5Writer& file, const Problem& problem, const Request& request)
    : points_(problem.points->get()), mesh_(mesh_rows(problem.partition)) {
  file.add_attribute("format_version", format_version);
  for (const auto& [name, version] : versions()) file.add_text("versions/" + name, version);
  file.add_text("deck", write_deck(problem.options));
  file.add_text("internal/given_deck", write_deck(request.given));
  file.add("internal/fingerprint", std::bit_cast<std::int64_t>(request.fingerprint));
  file.add("internal/inferred", std::int64_t{request.inferred ? 1 : 0});
  file.add_text("internal/data_size", problem.data->describe_size());

  const Model& model = *problem.model;
  file.add("internal/units/time", model.units.time);
  for_each_scaling(model.units, model.inputs() > 0,
                   [&](const char* name, const Numbers& x) { file.add(name, x); });
  for (const auto& [name, slot, learned] : model.parameters.blocks()) {
    file.add("internal/parameters/" + name,
             model.parameters.values().subspan(slot.offset, slot.size()), {slot.rows, slot.cols});
  }
  file.add_rows("internal/mesh", mesh_, {mesh_columns});
  file.add_rows("internal/points", points_.first(problem.points->owned().size()),
                {problem.posterior->point_size()});
}

StoredProblem::StoredProblem(const Communicator& comm, const std::filesystem::path& path)
    : file_(comm, path) {
  const std::int64_t version =
      file_.agreed([](const Hdf5Reader& file) { return file.attribute("format_version"); });
  if (version > format_version) {
    refuse("{} has format {}, and this hsde reads up to {}. Use a newer hsde.", path.string(),
           version, format_version);
  }
  options_ = parse_deck(file_.scalar<std::string>("deck"), path);
  request_ = {parse_deck(file_.scalar<std::string>("internal/given_deck"), path),
              std::bit_cast<std::uint64_t>(file_.scalar<std::int64_t>("internal/fingerprint")),
              file_.scalar<std::int64_t>("internal/inferred") != 0};
  units_.time = file_.scalar<double>("internal/units/time");
  const bool forced =
      file_.agreed([](const Hdf5Reader& file) { return file.has("internal/units/input_scale"); });
  for_each_scaling(units_, forced,
                   [&](const char* name, Numbers& x) { x = file_.read<double>(name); });
}

std::vector<std::string> StoredProblem::input_names() const {
  if (units_.inputs.size() == 0) return {};
  return file_.read<std::string>("data/input");
}

void StoredProblem::read_parameters(Parameters& parameters) const {
  file_.comm().together([&] {
    for (const auto& [name, slot, learned] : parameters.blocks()) {
      const Numbers values = file_.file().read<double>("internal/parameters/" + name);
      if (std::ssize(values) != slot.size()) file_.file().fail(name + " has another shape");
      std::copy(values.begin(), values.end(), parameters[slot].data);
    }
  });
  if (request_.inferred) parameters.fix_all();
}

std::unique_ptr<Model> StoredProblem::model(const Options& options) const {
  auto model = std::make_unique<Model>(options.model, units_);
  static_cast<void>(make_posterior(options_.posterior, *model));
  read_parameters(model->parameters);
  return model;
}

std::unique_ptr<Problem> StoredProblem::problem(const Dataset& data, const Options& options) const {
  auto problem = std::make_unique<Problem>(data, options, units_);
  read_parameters(problem->model->parameters);

  const Numbers mesh = mesh_rows(problem->partition);
  Numbers stored(mesh.size());
  file_.read_rows("internal/mesh", file_.comm().local_range(problem->segments()), mesh_columns,
                  stored);
  file_.comm().together([&] {
    const auto near = [](double a, double b) {
      return std::abs(a - b) <= 1e-9 * (1 + std::abs(a));
    };
    if (!std::equal(mesh.begin(), mesh.end(), stored.begin(), near)) {
      file_.file().fail("its mesh is not that of its data");
    }
  });
  file_.read_rows("internal/points", *problem->points, problem->posterior->point_size());
  problem->points->update_ghosts();
  return problem;
}

}  // namespace hsde
