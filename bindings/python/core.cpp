// mini_stanc._core: the C++ interface as it stands, with NumPy arrays for its buffers.
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <mini_stanc_commands.hpp>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace mini_stanc {
namespace {

namespace nb = nanobind;

using Given = nb::ndarray<const double, nb::c_contig, nb::device::cpu>;
using Room = nb::ndarray<double, nb::c_contig, nb::device::cpu>;
using Texts = std::vector<std::string>;
using Settings = std::map<std::string, std::string>;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

template <class Buffer>
auto span_of(const Buffer& buffer) {
  return std::span(buffer.data(), buffer.size());
}

std::vector<double> vector_of(const Given& given) { return {std::from_range, span_of(given)}; }

nb::ndarray<nb::numpy, double> to_numpy(std::vector<double> values) {
  auto* kept = new std::vector(std::move(values));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<std::vector<double>*>(held); });
  return {kept->data(), {kept->size()}, owner};
}

/// A message may quote a file that is not UTF-8, or cut a letter in two.
nb::str to_text(std::string_view bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace"));
}

void print(std::string_view lines) {
  const nb::gil_scoped_acquire gil;
  nb::print(to_text(lines), nb::str(""));
}

/// Threads may share it.
struct SharedRandom {
  explicit SharedRandom(std::uint32_t seed) : random(seed) {}

  auto lend(const auto& job) {
    const nb::gil_scoped_release released;
    const std::scoped_lock lock(mutex);
    return job(random);
  }

  Random random;
  std::mutex mutex;
};

void bind_errors(nb::module_& module) {
  const auto add = [&](const char* name, PyObject* base) {
    PyObject* type = PyErr_NewException((std::string("mini_stanc.") + name).c_str(), base, nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  static PyObject* const error_type = add("Error", PyExc_RuntimeError);
  static PyObject* const rejection_type = add("Rejection", error_type);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Rejection& rejection) {
      PyErr_SetObject(rejection_type, to_text(rejection.what()).ptr());
    } catch (const Error& error) {
      PyErr_SetObject(error_type, to_text(error.what()).ptr());
    }
  });
}

void bind_values(nb::module_& module) {
  nb::enum_<Number>(module, "Number")
      .value("REAL", Number::Real)
      .value("INT", Number::Int)
      .value("COMPLEX", Number::Complex);
  nb::class_<Array>(module, "Array")
      .def(nb::init<>())
      .def_rw("shape", &Array::shape)
      .def_prop_rw(
          "values", [](const Array& array) { return to_numpy(array.values); },
          [](Array& array, const Given& values) { array.values = vector_of(values); },
          nb::rv_policy::automatic)
      .def_rw("number", &Array::number)
      .def_rw("fields", &Array::fields, nb::rv_policy::copy)
      .def_rw("labels", &Array::labels)
      .def_rw("labels_are_levels", &Array::labels_are_levels)
      .def_rw("nan_is_missing", &Array::nan_is_missing)
      .def_rw("is_column", &Array::is_column);
  module.def(
      "read_arrays", [](const Texts& paths) { return read_arrays(paths); }, WithoutGil());
  nb::class_<SharedRandom>(module, "Random").def(nb::init<std::uint32_t>());
}

void bind_program(nb::module_& module) {
  nb::class_<Program::Signature>(module, "Signature")
      .def_ro("name", &Program::Signature::name)
      .def_ro("arguments", &Program::Signature::arguments)
      .def_ro("text", &Program::Signature::text);
  nb::class_<Program>(module, "Program")
      .def_static("from_file", [](const std::string& path,
                                  const Texts& folders) { return Program::from_file(path, folders); })
      .def_static("from_text",
                  [](std::string text, std::string name, const Texts& folders) {
                    return Program::from_text(std::move(text), std::move(name), folders);
                  })
      .def("warnings", [](const Program& program) { return to_text(program.warnings()); })
      .def("text", [](const Program& program) { return to_text(program.text()); })
      .def("declared_data", &Program::declared_data)
      .def("variates", &Program::variates)
      .def("functions", &Program::functions)
      .def("call", [](const Program& program, std::string_view name, const std::vector<Array>& arguments,
                      SharedRandom& shared) {
        std::string printed;
        try {
          std::optional<Array> result =
              shared.lend([&](Random& random) { return program.call(name, arguments, random, printed); });
          print(printed);
          return result;
        } catch (const Error&) {
          print(printed);
          throw;
        }
      });
}

void bind_model(nb::module_& module) {
  nb::enum_<Block>(module, "Block")
      .value("PARAMETERS", Block::Parameters)
      .value("TRANSFORMED_PARAMETERS", Block::TransformedParameters)
      .value("GENERATED_QUANTITIES", Block::GeneratedQuantities);
  nb::class_<Model>(module, "Model")
      .def_static(
          "from_arrays",
          [](const Program& program, const Arrays& data, std::uint32_t seed) {
            return Model::from_arrays(program, data, {.seed = seed, .print = print});
          },
          WithoutGil())
      .def("dimension", &Model::dimension)
      .def("coordinate_names", &Model::coordinate_names)
      .def("names", [](const Model& model, Block last) { return Texts(std::from_range, model.names(last)); })
      .def(
          "log_density",
          [](const Model& model, const Given& point, const Room& gradient, bool jacobian) {
            return model.log_density(span_of(point), span_of(gradient), Jacobian{jacobian});
          },
          WithoutGil())
      .def(
          "hessian",
          [](const Model& model, const Given& point, const Room& matrix, bool jacobian) {
            model.hessian(span_of(point), span_of(matrix), Jacobian{jacobian});
          },
          WithoutGil())
      .def("constrain",
           [](const Model& model, const Given& point, Block last, SharedRandom& shared) {
             return to_numpy(
                 shared.lend([&](Random& random) { return model.constrain(span_of(point), last, &random); }));
           })
      .def("unconstrain", [](const Model& model,
                             const Arrays& values) { return to_numpy(model.unconstrain_arrays(values)); })
      .def("initial_point", [](const Model& model, SharedRandom& shared) {
        return to_numpy(shared.lend([&](Random& random) { return model.initial_point(random); }));
      });
}

void bind_draws(nb::module_& module) {
  nb::class_<Variable::Axis>(module, "Axis")
      .def_ro("size", &Variable::Axis::size)
      .def_ro("name", &Variable::Axis::name)
      .def_ro("labels", &Variable::Axis::labels);
  nb::class_<Variable>(module, "Variable")
      .def_ro("name", &Variable::name)
      .def_ro("axes", &Variable::axes, nb::rv_policy::copy)
      .def_ro("number", &Variable::number)
      .def_ro("columns", &Variable::columns)
      .def_ro("is_plain", &Variable::is_plain);
  module.def("variables_of", [](const Texts& columns) { return variables_of(columns); });
  module.def("column_names", [](const std::string& name, const std::vector<std::size_t>& sizes) {
    return column_names(name, sizes);
  });
  nb::class_<Draws>(module, "Draws")
      .def(nb::init<>())
      .def_static(
          "read",
          [](const Texts& paths) {
            Texts problems;
            Draws draws = Draws::read(paths, problems);
            return std::pair(std::move(draws), std::move(problems));
          },
          WithoutGil())
      .def_rw("columns", &Draws::columns)
      .def("add_chain",
           [](Draws& draws, const Given& values, const Given& warmup, Settings settings) {
             draws.chains.push_back({vector_of(values), vector_of(warmup), std::move(settings)});
           })
      .def("settings",
           [](const Draws& draws) {
             std::vector<Settings> settings;
             for (const Chain& chain : draws.chains) settings.push_back(chain.settings);
             return settings;
           })
      .def("variables",
           [](const Draws& draws) { return variables_of(draws.columns, draws.chains.at(0).settings); })
      .def("chain_count", [](const Draws& draws) { return draws.chains.size(); })
      .def("rows", [](const Draws& draws, bool warmup) { return draws.rows(Draws::Part{warmup}); })
      .def(
          "copy",
          [](const Draws& draws, const Variable& variable, const Room& values, bool warmup) {
            draws.copy(variable.columns, span_of(values), Draws::Part{warmup});
          },
          WithoutGil());
}

void bind_jobs(nb::module_& module) {
  nb::class_<Request>(module, "Request")
      .def(nb::init<>())
      .def_rw("arguments", &Request::arguments)
      .def("add_program", [](Request& request, const std::string& name,
                             std::string text) { request.programs[name] = std::move(text); })
      .def("add_data", [](Request& request, const std::string& name,
                          Arrays data) { request.data[name] = std::move(data); })
      .def(
          "take_fit",
          [](Request& request, const std::string& name, Draws& draws, std::optional<Arrays> data) {
            request.fits[name] = {std::exchange(draws, {}), std::move(data)};
          },
          nb::arg("name"), nb::arg("draws"), nb::arg("data").none());
  nb::class_<Result>(module, "Result")
      .def_ro("found_problems", &Result::found_problems)
      .def_prop_ro("text", [](const Result& result) { return to_text(result.text); })
      .def_prop_ro("json", [](const Result& result) { return to_text(result.json); })
      .def_ro("draws", &Result::draws)
      .def_ro("documents", &Result::documents);
  nb::enum_<Job::Tone>(module, "Tone")
      .value("TEXT", Job::Tone::Text)
      .value("NOTE", Job::Tone::Note)
      .value("WARNING", Job::Tone::Warning);
  nb::class_<Job>(module, "Job")
      .def("__init__", [](Job* job, Request& request) { std::construct_at(job, std::exchange(request, {})); })
      .def(
          "wait",
          [](Job& job, int milliseconds) { return job.wait(std::chrono::milliseconds(milliseconds)); },
          WithoutGil())
      .def("take_messages",
           [](Job& job) {
             std::vector<std::pair<Job::Tone, nb::str>> messages;
             for (const auto& [tone, text] : job.take_messages()) messages.emplace_back(tone, to_text(text));
             return messages;
           })
      .def("progress", &Job::progress)
      .def("stop", &Job::stop, WithoutGil())
      .def("take_result", &Job::take_result, WithoutGil());
}

}  // namespace
}  // namespace mini_stanc

NB_MODULE(_core, module) {
  using namespace mini_stanc;
  for (const auto bind : {bind_errors, bind_values, bind_program, bind_model, bind_draws, bind_jobs})
    bind(module);
}
