// What R calls: the C++ interface as it stands.
#include <array>
#include <chrono>
#include <cstdint>
#include <utility>

#include <cpp11/declarations.hpp>

#include "values.h"

namespace ministanc {
namespace {

using namespace cpp11::literals;
using namespace mini_stanc;
using cpp11::as_cpp;
using cpp11::as_sexp;
using cpp11::sexp;

template <class Object>
sexp handle_of(Object object) {
  return static_cast<SEXP>(cpp11::external_pointer<Object>(new Object(std::move(object))));
}

template <class Object>
Object& object_at(SEXP handle) {
  return *cpp11::external_pointer<Object>(handle);
}

std::uint32_t seed_of(SEXP seed) { return static_cast<std::uint32_t>(as_cpp<double>(seed)); }
Jacobian jacobian_of(SEXP included) { return Jacobian{as_cpp<bool>(included)}; }

/// Only R's own thread comes here.
void print(std::string_view lines) { Rprintf("%.*s", static_cast<int>(lines.size()), lines.data()); }

/// A handle that was saved and read back is empty.
sexp is_live(SEXP handle) {
  return as_sexp(TYPEOF(handle) == EXTPTRSXP && R_ExternalPtrAddr(handle) != nullptr);
}

sexp program_from_file(SEXP path, SEXP folders) {
  return handle_of(Program::from_file(as_cpp<std::string>(path), texts_of(folders)));
}

sexp program_from_text(SEXP text, SEXP name, SEXP folders) {
  return handle_of(
      Program::from_text(as_cpp<std::string>(text), as_cpp<std::string>(name), texts_of(folders)));
}

sexp program_describe(SEXP handle) {
  const Program& program = object_at<Program>(handle);
  const std::vector<Program::Signature> signatures = program.functions();
  cpp11::writable::list functions(std::ssize(signatures));
  for (R_xlen_t k = 0; const Program::Signature& signature : signatures)
    functions[k++] =
        cpp11::writable::list({"name"_nm = signature.name, "arguments"_nm = signature.arguments});
  return cpp11::writable::list(
      {"text"_nm = program.text(), "data"_nm = program.declared_data(), "functions"_nm = functions});
}

sexp program_call(SEXP handle, SEXP name, SEXP arguments, SEXP seed) {
  std::vector<Array> arrays;
  for (const SEXP argument : cpp11::list(arguments)) arrays.push_back(array_of(argument));
  Random random(seed_of(seed));
  std::string printed;
  try {
    const std::optional<Array> result =
        object_at<Program>(handle).call(as_cpp<std::string>(name), arrays, random, printed);
    print(printed);
    return result ? to_r(*result) : sexp(R_NilValue);
  } catch (const Error&) {
    print(printed);
    throw;
  }
}

sexp model_load(SEXP program, SEXP data, SEXP seed) {
  const Program& checked = object_at<Program>(program);
  const LoadOptions options{.seed = seed_of(seed), .print = print};
  return handle_of(TYPEOF(data) == STRSXP
                       ? Model::from_program(checked, Data::from_file(as_cpp<std::string>(data)), options)
                       : Model::from_arrays(checked, arrays_of(data), options));
}

sexp model_dimension(SEXP model) { return as_sexp(static_cast<int>(object_at<Model>(model).dimension())); }
sexp model_coordinates(SEXP model) { return as_sexp(object_at<Model>(model).coordinate_names()); }
sexp model_layout(SEXP model) {
  return layout_to_r(object_at<Model>(model).names(Block::GeneratedQuantities), {});
}

sexp model_log_density(SEXP handle, SEXP point, SEXP jacobian) {
  const Model& model = object_at<Model>(handle);
  std::vector<double> gradient(model.dimension());
  const double value = model.log_density(reals_of(point), gradient, jacobian_of(jacobian));
  return cpp11::writable::list({"value"_nm = value, "gradient"_nm = gradient});
}

sexp model_hessian(SEXP handle, SEXP point, SEXP jacobian) {
  const Model& model = object_at<Model>(handle);
  std::vector<double> matrix(model.dimension() * model.dimension());
  model.hessian(reals_of(point), matrix, jacobian_of(jacobian));
  return as_sexp(matrix);
}

sexp model_constrain(SEXP model, SEXP point, SEXP seed) {
  Random random(seed_of(seed));
  return as_sexp(object_at<Model>(model).constrain(reals_of(point), Block::GeneratedQuantities, &random));
}

sexp model_unconstrain(SEXP model, SEXP values) {
  return as_sexp(object_at<Model>(model).unconstrain_arrays(arrays_of(values)));
}

sexp read_draws(SEXP paths) {
  std::vector<std::string> problems;
  const sexp draws = to_r(Draws::read(texts_of(paths), problems));
  return cpp11::writable::list({"draws"_nm = draws, "problems"_nm = problems});
}

sexp job_start(SEXP arguments, SEXP programs, SEXP data, SEXP fits) {
  Request request{texts_of(arguments), settings_of(programs)};
  const cpp11::list data_sets(data), held_fits(fits);
  for (R_xlen_t k = 0; k < data_sets.size(); ++k)
    request.data.emplace(data_sets.names()[k], arrays_of(data_sets[k]));
  for (R_xlen_t k = 0; k < held_fits.size(); ++k) {
    const cpp11::list fit(held_fits[k]);
    Request::Fit& held = request.fits[held_fits.names()[k]] = {draws_of(fit["columns"], fit["chains"])};
    if (TYPEOF(fit["data"]) == VECSXP) held.data = arrays_of(fit["data"]);
  }
  return handle_of(Job(std::move(request)));
}

sexp job_poll(SEXP handle) {
  constexpr std::chrono::milliseconds kInterval{100};
  Job& job = object_at<Job>(handle);
  const bool has_ended = job.wait(kInterval);
  cpp11::check_user_interrupt();
  std::vector<int> tones;
  std::vector<std::string> texts;
  for (Job::Message& message : job.take_messages()) {
    tones.push_back(static_cast<int>(message.tone));
    texts.push_back(std::move(message.text));
  }
  return cpp11::writable::list(
      {"has_ended"_nm = has_ended, "tones"_nm = tones, "texts"_nm = texts, "bar"_nm = job.progress()});
}

sexp job_stop(SEXP job) {
  object_at<Job>(job).stop();
  return R_NilValue;
}

sexp job_result(SEXP job) {
  Result result = object_at<Job>(job).take_result();
  const sexp draws = to_r(std::move(result.draws));
  return cpp11::writable::list({"found_problems"_nm = result.found_problems, "text"_nm = result.text,
                                "json"_nm = result.json, "draws"_nm = draws});
}

/// Turns exceptions into R's errors, once the stack is unwound.
template <auto Function, class... Arguments>
SEXP guarded(Arguments... arguments) {
  BEGIN_CPP11
  return Function(arguments...);
  END_CPP11
}

template <auto Function>
R_CallMethodDef entry(const char* name) {
  return [name]<class... Arguments>(sexp (*)(Arguments...)) {
    SEXP (*const call)(Arguments...) = guarded<Function, Arguments...>;
    return R_CallMethodDef{name, reinterpret_cast<DL_FUNC>(reinterpret_cast<void (*)()>(call)),
                           sizeof...(Arguments)};
  }(Function);
}

}  // namespace
}  // namespace ministanc

extern "C" void R_init_ministanc(DllInfo* library) {
  using namespace ministanc;
  static const std::array entries = {entry<is_live>("is_live"),
                                     entry<program_from_file>("program_from_file"),
                                     entry<program_from_text>("program_from_text"),
                                     entry<program_describe>("program_describe"),
                                     entry<program_call>("program_call"),
                                     entry<model_load>("model_load"),
                                     entry<model_dimension>("model_dimension"),
                                     entry<model_coordinates>("model_coordinates"),
                                     entry<model_layout>("model_layout"),
                                     entry<model_log_density>("model_log_density"),
                                     entry<model_hessian>("model_hessian"),
                                     entry<model_constrain>("model_constrain"),
                                     entry<model_unconstrain>("model_unconstrain"),
                                     entry<read_draws>("read_draws"),
                                     entry<job_start>("job_start"),
                                     entry<job_poll>("job_poll"),
                                     entry<job_stop>("job_stop"),
                                     entry<job_result>("job_result"),
                                     R_CallMethodDef{}};
  R_registerRoutines(library, nullptr, entries.data(), nullptr, nullptr);
  R_useDynamicSymbols(library, FALSE);
}
