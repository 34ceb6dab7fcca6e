#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <unistd.h>
#include "hsde/fit.hpp"
#include "hsde/runtime.hpp"
#include "io/hdf5_handle.hpp"

// hsde._core: the public headers, name for name. python/hsde/ makes DataFrames of it. A
// communicator is its Fortran handle, and an array is its bytes, so that the module depends on no
// version of mpi4py or NumPy.

namespace hsde {
namespace {

namespace py = pybind11;
using Path = std::filesystem::path;
using Unlocked = py::call_guard<py::gil_scoped_release>;

/// Turns the MPI_Comm that a collective call begins with into a handle.
template <class Result, class... Arguments>
auto on_handle(Result (*call)(MPI_Comm, Arguments...)) {
  return [call](MPI_Fint handle, Arguments... arguments) {
    return call(MPI_Comm_f2c(handle), std::forward<Arguments>(arguments)...);
  };
}

template <class Number>
py::bytearray bytes_of(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

template <class Struct, class Number>
auto as_bytes(std::vector<Number> Struct::*member) {
  return [member](const Struct& values) { return bytes_of(values.*member); };
}

/// A struct that Python makes, and then fills.
template <class Struct>
py::class_<Struct> settable(py::module_& module, const char* name) {
  return py::class_<Struct>(module, name).def(py::init());
}

Texts texts_of(std::map<Path, std::string> texts) {
  return std::make_shared<const std::map<Path, std::string>>(std::move(texts));
}

void define_runtime(py::module_& module) {
  py::class_<Runtime>(module, "Runtime").def(py::init([] {
    auto runtime = std::make_unique<Runtime>(MPI_COMM_SELF);
    silence_hdf5();
    return runtime;
  }));
  module.def("mpi_has_started", [] {
    int started = 0;
    return MPI_Initialized(&started) == MPI_SUCCESS && started != 0;
  });
  module.def("lone_rank", [] { return MPI_Comm_c2f(MPI_COMM_SELF); });
  module.def("environment", [] {
    py::list entries;
    for (char** entry = environ; *entry != nullptr; ++entry) entries.append(py::bytes(*entry));
    return entries;
  });
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const RankError& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    } catch (const Error& error) {
      const py::object raised =
          py::module_::import("hsde._errors")
              .attr("error_of")(static_cast<int>(error.failure()), py::bytes(error.what()));
      PyErr_SetObject(raised.get_type().ptr(), raised.ptr());
    }
  });
}

void define_requests(py::module_& module) {
  py::class_<Options>(module, "Options")
      .def(py::init(&read_options))
      .def("take",
           [](Options& options, std::vector<Path> files, std::map<Path, std::string> texts) {
             options.data.path = std::move(files);
             options.data.texts = texts_of(std::move(texts));
           });
  py::class_<RunOptions>(module, "RunOptions")
      .def(py::init([](std::optional<Path> out, bool force, bool resume,
                       std::optional<double> max_seconds, decltype(Callbacks::plan) plan,
                       decltype(Callbacks::notice) notice, std::function<void(Progress)> progress,
                       decltype(Callbacks::stop_requested) stop) {
        using Existing = RunOptions::Existing;
        return RunOptions{
            std::move(out).value_or(""),
            force    ? Existing::replace
            : resume ? Existing::resume
                     : Existing::refuse,
            max_seconds,
            {std::move(plan), std::move(notice), std::move(progress), std::move(stop)}};
      }));
  py::class_<Output>(module, "Output")
      .def(py::init([](std::optional<Path> folder, decltype(Output::notice) notice) {
        return Output{std::move(folder).value_or(""), true, std::move(notice)};
      }));
  py::class_<Probe>(module, "Probe")
      .def(py::init<std::string, std::vector<std::int64_t>, double>());
  settable<NewData>(module, "NewData")
      .def_readwrite("files", &NewData::files)
      .def_readwrite("settings", &NewData::settings)
      .def_readwrite("input_files", &NewData::input_files)
      .def_readwrite("probes", &NewData::probes)
      .def_readwrite("basis", &NewData::basis)
      .def("take", [](NewData& data, std::map<Path, std::string> texts) {
        data.texts = texts_of(std::move(texts));
      });
  py::class_<ScoreParts>(module, "ScoreParts").def(py::init<bool, bool, bool, bool>());
  py::class_<ForecastOptions>(module, "ForecastOptions")
      .def(py::init<std::optional<double>, std::optional<double>, std::optional<std::string>,
                    std::vector<std::string>, bool, std::int64_t, std::int64_t, bool>());
  py::class_<SampleOptions>(module, "SampleOptions")
      .def(py::init<std::int64_t, std::optional<double>, std::optional<double>, Numbers, bool,
                    std::optional<std::string>, std::int64_t, bool>());
  py::class_<EvaluateOptions>(module, "EvaluateOptions")
      .def(py::init([](std::optional<Path> truth, std::vector<std::string> origins,
                       std::optional<std::int64_t> leads, std::optional<std::int64_t> particles,
                       std::int64_t paths, ScoreParts parts, std::int64_t seed, bool fixed) {
        return EvaluateOptions{std::move(truth).value_or(""),
                               {},
                               std::move(origins),
                               leads,
                               particles,
                               paths,
                               parts,
                               seed,
                               fixed};
      }));
  settable<AnalyzeOptions>(module, "AnalyzeOptions")
      .def("vary", [](AnalyzeOptions& options, std::string input, double from, double to) {
        options.vary = {std::move(input), from, to};
      });
  py::class_<ReportOptions>(module, "ReportOptions")
      .def(py::init<std::vector<std::string>, std::vector<std::string>, ScoreParts>());
}

void define_results(py::module_& module) {
  py::class_<Progress>(module, "Progress")
      .def_readonly("step", &Progress::step)
      .def_readonly("steps", &Progress::steps)
      .def_readonly("loss", &Progress::loss)
      .def_readonly("stage", &Progress::stage);
  py::class_<Array>(module, "Array")
      .def(py::init<std::vector<std::int64_t>, Numbers>())
      .def_readonly("shape", &Array::shape)
      .def_property_readonly("values", as_bytes(&Array::values));
  py::class_<DriftValues>(module, "DriftValues")
      .def_property_readonly("mean", as_bytes(&DriftValues::mean))
      .def_property_readonly("sd", as_bytes(&DriftValues::sd));
  py::class_<Forecast>(module, "Forecast")
      .def_readonly("channels", &Forecast::channels)
      .def_readonly("trial_ids", &Forecast::trial_ids)
      .def_readonly("dated", &Forecast::dated)
      .def_property_readonly("trial", as_bytes(&Forecast::trial))
      .def_property_readonly("time", as_bytes(&Forecast::time))
      .def_property_readonly("mean", as_bytes(&Forecast::mean))
      .def("quantile", [](const Forecast& forecast, std::size_t n) {
        return bytes_of(forecast.quantiles.at(n));
      });
  py::class_<SamplePaths>(module, "SamplePaths")
      .def_readonly("channels", &SamplePaths::channels)
      .def_readonly("dated", &SamplePaths::dated)
      .def_property_readonly("time", as_bytes(&SamplePaths::time))
      .def_property_readonly("latent", as_bytes(&SamplePaths::latent))
      .def_property_readonly("signal", as_bytes(&SamplePaths::signal));
  py::class_<PosteriorTable>(module, "PosteriorTable")
      .def_readonly("dated", &PosteriorTable::dated)
      .def_property_readonly("trial", as_bytes(&PosteriorTable::trial))
      .def_property_readonly("time", as_bytes(&PosteriorTable::time))
      .def_property_readonly("state_mean", as_bytes(&PosteriorTable::state_mean))
      .def_property_readonly("state_sd", as_bytes(&PosteriorTable::state_sd))
      .def_property_readonly("signal_mean", as_bytes(&PosteriorTable::signal_mean))
      .def_property_readonly("signal_sd", as_bytes(&PosteriorTable::signal_sd));
  py::class_<Scores>(module, "Scores").def("json", py::overload_cast<const Scores&>(&json_text));
  py::class_<Analysis>(module, "Analysis")
      .def("json", py::overload_cast<const Analysis&>(&json_text));
  py::class_<Fit>(module, "Fit").def_readonly("fitted", &Fit::fitted);
  py::class_<FittedModel>(module, "FittedModel")
      .def("id", &FittedModel::id)
      .def("summary", [](const FittedModel& model) { return json_text(model.summary()); })
      .def("channels", &FittedModel::channels)
      .def("state_names", &FittedModel::state_names)
      .def("trial_ids", &FittedModel::trial_ids)
      .def("parameters", &FittedModel::parameters)
      .def("standard_errors", &FittedModel::standard_errors)
      .def("equations", &FittedModel::equations)
      .def("drift", &FittedModel::drift);
}

void define_calls(py::module_& module) {
  module.def("check", on_handle(+[](MPI_Comm comm, const Options& options, const RunOptions& run) {
               check(comm, options, run.callbacks);
             }),
             Unlocked());
  module.def("fit", on_handle(py::overload_cast<MPI_Comm, const Options&, const RunOptions&>(&fit)),
             Unlocked());
  module.def("load", on_handle(+[](MPI_Comm comm, const Path& run) { return load(comm, run); }),
             Unlocked());
  module.def("save", on_handle(&save), Unlocked());
  module.def("infer", on_handle(&infer), Unlocked());
  module.def("posterior", on_handle(&posterior), Unlocked());
  module.def("estimates", on_handle(&estimates), Unlocked());
  module.def("forecast", on_handle(&forecast), Unlocked());
  module.def("sample", on_handle(&sample), Unlocked());
  module.def("evaluate", on_handle(&evaluate), Unlocked());
  module.def("analyze", on_handle(&analyze), Unlocked());
  module.def("report", on_handle(&report), Unlocked());
}

}  // namespace
}  // namespace hsde

PYBIND11_MODULE(_core, module) {
  module.attr("version") = HSDE_VERSION;
  hsde::define_runtime(module);
  hsde::define_results(module);
  hsde::define_requests(module);
  hsde::define_calls(module);
}
