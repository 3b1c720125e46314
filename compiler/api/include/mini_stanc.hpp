// mini-stanc's C++ interface: load a Stan program with its data, evaluate it, and sample from it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mini_stanc {

/// A mistake in the program, the data or the arguments.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program rejects this point, by `reject`, a bound or a function's domain. Other points may serve.
class Rejection : public Error {
 public:
  using Error::Error;
};

/// Values of variables: data, or initial values.
struct Data {
  static Data from_json(std::string text) { return {.json = std::move(text)}; }
  /// Stan JSON, R dump or a CSV table, by the file's ending.
  static Data from_file(std::string path) { return {.path = std::move(path)}; }

  /// At most one is set.
  std::string json = {};
  std::string path = {};
};

enum class Number : std::uint8_t { Real, Int, Complex };

/// A Stan value.
struct Array {
  /// Empty for a scalar.
  std::vector<std::size_t> shape = {};
  /// Last index fastest. A complex number has two.
  std::vector<double> values = {};
  Number number = Number::Real;
  /// Of a tuple, which has no values. In an array of tuples, each field's shape begins with the array's.
  std::vector<Array> fields = {};

  /// If there are any, the values are positions among them, and the program gets codes in sorted order.
  std::vector<std::string> labels = {};
  /// Whether the codes are to follow the labels' own order instead.
  bool labels_are_levels = false;
  /// A missing value is an error, unless it is imputed.
  bool nan_is_missing = false;
  /// A column of a table also gives its variable's size, if the data leave that out.
  bool is_column = false;
};
using Arrays = std::map<std::string, Array>;

/// The variables of Stan JSON, R dump or CSV files, apart from any that no program could use.
Arrays read_arrays(std::span<const std::string> paths);

struct LoadOptions {
  /// For random numbers in transformed data.
  std::uint32_t seed = 0;
  /// Searched for an #include, after the program's own folder.
  std::vector<std::string> include_paths = {};
  /// Takes whole lines that the program prints, from one thread at a time. If it is empty they are dropped.
  std::function<void(std::string_view)> print = {};
};

/// The blocks that have output. Each stands for itself and those before it.
enum class Block : std::uint8_t { Parameters, TransformedParameters, GeneratedQuantities };

/// Whether a log density includes the change of variables to unconstrained coordinates.
enum class Jacobian : bool { Exclude, Include };

/// A stream of random numbers, for one thread at a time.
class Random {
 public:
  explicit Random(std::uint32_t seed);

 private:
  friend class Model;
  friend class Program;
  std::array<std::uint64_t, 4> state_;
};

struct InitOptions {
  /// For some or all parameters.
  Data values = {};
  /// The other coordinates are uniform from -radius to radius. By default it is 2, with other scales in
  /// reserve.
  std::optional<double> radius = {};
  /// How many points to try at that radius.
  int tries = 100;
};

/// The defaults are those of `mini-stanc sample`, whose draws these equal for the same seed.
struct SampleOptions {
  std::uint32_t seed = 0;
  int chains = 4;
  /// By default, until tuning has settled.
  std::optional<int> warmup = {};
  int draws = 1000;
  std::optional<double> adapt_delta = {};
  int max_treedepth = 10;
  InitOptions init = {};
  /// By default one for each core. It makes no difference to the draws.
  std::optional<int> threads = {};
};

struct Fit {
  /// As in Stan CSV: the sampler's, such as "lp__", and then the model's.
  std::vector<std::string> columns;
  /// For each chain, row after row.
  std::vector<std::vector<double>> chains;
  /// Reasons to distrust the draws, such as divergences or a high R-hat, each with advice.
  std::vector<std::string> problems;

  /// The draws of a column such as "theta.1", chain after chain.
  std::vector<double> column(std::string_view name) const;
};

/// A program that has been checked. Any number of threads may use one at the same time, and copies share it.
class Program {
 public:
  struct Signature {
    std::string name;
    std::vector<std::string> arguments;
    /// As it is declared.
    std::string text;
  };

  /// These throw Error with the compiler's messages.
  static Program from_file(const std::string& path, std::span<const std::string> include_paths = {});
  static Program from_text(std::string text, std::string name = "model.stan",
                           std::span<const std::string> include_paths = {});

  std::string warnings() const;
  /// With each #include replaced by its file.
  std::string text() const;
  std::vector<std::string> declared_data() const;
  /// The data and transformed data that stand to the left of a density.
  std::vector<std::string> variates() const;

  std::vector<Signature> functions() const;
  /// Calls the overload that suits the arguments best, and appends what it prints. A void one gives nothing.
  std::optional<Array> call(std::string_view name, std::span<const Array> arguments, Random& random,
                            std::string& printed) const;

 private:
  friend class Model;
  struct State;
  explicit Program(State state);

  std::shared_ptr<const State> state_;
};

/// A program with its data. Any number of threads may use one at the same time, and copies share it. A
/// `point` holds dimension() unconstrained coordinates. Whatever fails throws Error.
class Model {
 public:
  static Model from_file(const std::string& path, const Data& data = {}, const LoadOptions& options = {});
  /// Messages call the program `name`.
  static Model from_text(std::string text, const Data& data = {}, const LoadOptions& options = {},
                         std::string name = "model.stan");
  static Model from_program(const Program& program, const Data& data = {}, const LoadOptions& options = {});
  static Model from_arrays(const Program& program, const Arrays& data, const LoadOptions& options = {});

  /// The compiler's warnings and notes, as text.
  const std::string& warnings() const;
  std::size_t dimension() const;
  std::vector<std::string> coordinate_names() const;
  /// The names of what constrain() returns.
  std::span<const std::string> names(Block last = Block::Parameters) const;

  /// With all its constants. It fills `gradient` unless that is empty. Where the density is zero, the result
  /// is minus infinity and the gradient NaN.
  double log_density(std::span<const double> point, std::span<double> gradient = {},
                     Jacobian jacobian = Jacobian::Include) const;
  /// Fills the symmetric matrix of second derivatives, by central differences of the gradient.
  void hessian(std::span<const double> point, std::span<double> matrix,
               Jacobian jacobian = Jacobian::Include) const;
  /// The same matrix times a vector, for the price of two gradients.
  void hessian_times(std::span<const double> point, std::span<const double> vector, std::span<double> product,
                     Jacobian jacobian = Jacobian::Include) const;

  /// Runs no block after `last`. Generated quantities need `random`.
  std::vector<double> constrain(std::span<const double> point, Block last = Block::Parameters,
                                Random* random = nullptr) const;
  /// The point that has these values of the parameters, in the order of names().
  std::vector<double> unconstrain(std::span<const double> parameters) const;
  /// The same from values by name, which must cover every parameter.
  std::vector<double> unconstrain(const Data& parameters) const;
  std::vector<double> unconstrain_arrays(const Arrays& parameters) const;
  /// A point with a finite log density and gradient.
  std::vector<double> initial_point(Random& random, const InitOptions& options = {},
                                    Jacobian jacobian = Jacobian::Include) const;

  Fit sample(const SampleOptions& options = {}) const;

 private:
  struct State;
  explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace mini_stanc
