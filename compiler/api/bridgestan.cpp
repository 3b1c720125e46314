// BridgeStan's C interface over the public Model, for the program appended to this library's file.
#include "api/bridgestan.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include <dlfcn.h>
#include <fmt/format.h>
#include <mini_stanc.hpp>

#include "api/appended_program.hpp"

namespace {

using mini_stanc::Block;
using mini_stanc::Data;
using mini_stanc::Jacobian;

/// The file name, a zero byte and the text; or nothing in the plain library.
std::string read_appended_program() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&read_appended_program), &self) == 0) return {};
  std::ifstream file(self.dli_fname, std::ios::binary);
  const auto read_before_end = [&](std::size_t distance, std::size_t size) {
    if (!file.seekg(-static_cast<std::streamoff>(distance), std::ios::end)) return std::string();
    std::string bytes(size, '\0');
    return file.read(bytes.data(), static_cast<std::streamsize>(size)) ? bytes : std::string();
  };
  constexpr std::size_t kTrailerSize = stanc::kAppendedLengthDigits + stanc::kAppendedMark.size();
  const std::string trailer = read_before_end(kTrailerSize, kTrailerSize);
  if (!trailer.ends_with(stanc::kAppendedMark)) return {};
  const std::size_t length = std::strtoull(trailer.c_str(), nullptr, 10);
  return read_before_end(length + kTrailerSize, length);
}

/// Read as the library loads, because nutpie deletes the file before it constructs a model.
const std::string kAppended = read_appended_program();

std::atomic<void (*)(const char*, std::size_t)> print_callback = nullptr;

void print(std::string_view lines) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (const auto callback = print_callback.load()) return callback(lines.data(), lines.size());
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  std::fflush(stdout);
}

int guarded(char** error, const auto& job) noexcept {
  try {
    job();
    return 0;
  } catch (const std::exception& failure) {
    if (error) *error = strdup(failure.what());
    return -1;
  }
}

Data json_or_nothing(const char* json) { return Data::from_json(json ? json : ""); }

}  // namespace

struct bs_rng {
  mini_stanc::Random random;
};

struct bs_model {
  bs_model(mini_stanc::Model loaded, const std::string& file_name)
      : model(std::move(loaded)),
        name(std::filesystem::path(file_name).stem().string() + "_model"),
        coordinate_names(fmt::format("{}", fmt::join(model.coordinate_names(), ","))) {
    const std::span<const std::string> all = model.names(Block::GeneratedQuantities);
    for (const bool transformed : {false, true}) {
      for (const bool generated : {false, true}) {
        std::vector<std::string_view> chosen(count(transformed, generated));
        choose(all, transformed, generated, chosen.data());
        names[transformed][generated] = fmt::format("{}", fmt::join(chosen, ","));
      }
    }
  }

  std::size_t count_through(Block last) const { return model.names(last).size(); }

  std::size_t count(bool transformed, bool generated) const {
    const std::size_t quantities =
        count_through(Block::GeneratedQuantities) - count_through(Block::TransformedParameters);
    return count_through(transformed ? Block::TransformedParameters : Block::Parameters) +
           (generated ? quantities : 0);
  }

  /// Copies the columns that were asked for.
  void choose(const auto& columns, bool transformed, bool generated, auto* to) const {
    to = std::copy_n(columns.begin(), count(transformed, false), to);
    if (generated) std::copy(columns.begin() + count(true, false), columns.end(), to);
  }

  template <class Number>
  std::span<Number> vector_at(Number* first) const {
    return {first, model.dimension()};
  }

  mini_stanc::Model model;
  std::string name;
  std::string coordinate_names;
  std::string names[2][2];
};

extern "C" {

const int bs_major_version = 2;
const int bs_minor_version = 9;
const int bs_patch_version = 0;

bs_model* bs_model_construct(const char* data, unsigned seed, char** error) {
  bs_model* made = nullptr;
  guarded(error, [&] {
    if (kAppended.empty()) {
      throw mini_stanc::Error(
          "this library holds no program; make one that does with 'mini-stanc bridgestan MODEL'");
    }
    const std::string file_name = kAppended.substr(0, kAppended.find('\0'));
    const bool is_path = data && std::string_view(data).ends_with(".json");
    made = new bs_model(mini_stanc::Model::from_text(kAppended.substr(file_name.size() + 1),
                                                     is_path ? Data::from_file(data) : json_or_nothing(data),
                                                     {.seed = seed, .print = print}, file_name),
                        file_name);
  });
  return made;
}

void bs_model_destruct(bs_model* model) { delete model; }
void bs_free_error_msg(char* error) { std::free(error); }

bs_rng* bs_rng_construct(unsigned seed, char** error) {
  bs_rng* made = nullptr;
  guarded(error, [&] { made = new bs_rng{mini_stanc::Random(seed)}; });
  return made;
}

void bs_rng_destruct(bs_rng* rng) { delete rng; }

int bs_set_print_callback(void (*callback)(const char*, std::size_t), char**) {
  print_callback = callback;
  return 0;
}

const char* bs_name(const bs_model* model) { return model->name.c_str(); }

// Clients look for STAN_THREADS=true before they share a model between threads.
const char* bs_model_info(const bs_model*) {
  return "BridgeStan version: 2.9.0\nStan version: 2.39.0\nCompiled by mini-stanc " MINI_STANC_VERSION
         "\nStan C++ Defines:\n\tSTAN_THREADS=true\n\tBRIDGESTAN_AD_HESSIAN=false\n";
}

const char* bs_param_names(const bs_model* model, bool transformed, bool generated) {
  return model->names[transformed][generated].c_str();
}

const char* bs_param_unc_names(const bs_model* model) { return model->coordinate_names.c_str(); }

int bs_param_num(const bs_model* model, bool transformed, bool generated) {
  return static_cast<int>(model->count(transformed, generated));
}

int bs_param_unc_num(const bs_model* model) { return static_cast<int>(model->model.dimension()); }

int bs_param_constrain(const bs_model* model, bool transformed, bool generated, const double* point,
                       double* values, bs_rng* rng, char** error) {
  return guarded(error, [&] {
    const Block last = generated     ? Block::GeneratedQuantities
                       : transformed ? Block::TransformedParameters
                                     : Block::Parameters;
    model->choose(model->model.constrain(model->vector_at(point), last, rng ? &rng->random : nullptr),
                  transformed, generated, values);
  });
}

int bs_param_unconstrain(const bs_model* model, const double* values, double* point, char** error) {
  return guarded(error, [&] {
    std::ranges::copy(model->model.unconstrain(std::span(values, model->count(false, false))), point);
  });
}

int bs_param_unconstrain_json(const bs_model* model, const char* json, double* point, char** error) {
  return guarded(error, [&] { std::ranges::copy(model->model.unconstrain(json_or_nothing(json)), point); });
}

int bs_param_initialize(const bs_model* model, const char* json, bs_rng* rng, double radius, int tries,
                        bool jacobian, double* point, char** error) {
  return guarded(error, [&] {
    if (rng == nullptr) throw mini_stanc::Error("an initial point needs a source of random numbers");
    std::ranges::copy(
        model->model.initial_point(rng->random, {json_or_nothing(json), radius, tries}, Jacobian{jacobian}),
        point);
  });
}

int bs_log_density(const bs_model* model, bool, bool jacobian, const double* point, double* value,
                   char** error) {
  return guarded(error,
                 [&] { *value = model->model.log_density(model->vector_at(point), {}, Jacobian{jacobian}); });
}

int bs_log_density_gradient(const bs_model* model, bool, bool jacobian, const double* point, double* value,
                            double* gradient, char** error) {
  return guarded(error, [&] {
    *value =
        model->model.log_density(model->vector_at(point), model->vector_at(gradient), Jacobian{jacobian});
  });
}

int bs_log_density_hessian(const bs_model* model, bool propto, bool jacobian, const double* point,
                           double* value, double* gradient, double* hessian, char** error) {
  if (bs_log_density_gradient(model, propto, jacobian, point, value, gradient, error) != 0) return -1;
  const std::size_t size = model->model.dimension();
  return guarded(error, [&] {
    model->model.hessian({point, size}, {hessian, size * size}, Jacobian{jacobian});
  });
}

int bs_log_density_hessian_vector_product(const bs_model* model, bool propto, bool jacobian,
                                          const double* point, const double* vector, double* value,
                                          double* product, char** error) {
  if (bs_log_density(model, propto, jacobian, point, value, error) != 0) return -1;
  return guarded(error, [&] {
    model->model.hessian_times(model->vector_at(point), model->vector_at(vector), model->vector_at(product),
                               Jacobian{jacobian});
  });
}
}
