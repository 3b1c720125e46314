// Holds direct code and tapes against the interpreter.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "compiler/eval/compiled.hpp"

namespace stanc {

struct Answer {
  double density = 0;
  Numbers gradient, outputs;
  std::string printed;
  /// Empty unless the density or the outputs threw.
  std::string density_error, output_error;
};

class Engine {
 public:
  Engine(const std::string& text, const CompileOptions& options) : compiled_(text, "{}", options) {}

  std::size_t dimension() const { return compiled_.model->dimension(); }

  /// Keeps its density and its writer from one point to the next, as a chain does.
  Answer answer(const Numbers& point, std::uint64_t seed) {
    Answer answer;
    answer.gradient.resize(point.size());
    answer.outputs.resize(compiled_.model->columns().size());
    answer.density_error = failure_of([&] {
      if (!density_) density_ = compiled_.model->log_density(true);
      answer.density = density_->gradient(point, answer.gradient, nullptr);
    });
    Rng rng(seed);
    answer.output_error = failure_of([&] {
      if (!writer_) writer_ = compiled_.model->output_writer();
      writer_->write(point, answer.outputs, {&rng, &answer.printed});
    });
    return answer;
  }

 private:
  static std::string failure_of(const auto& work) {
    try {
      work();
      return {};
    } catch (const EvaluationError& error) {
      return error.what();
    }
  }

  Compiled compiled_;
  std::unique_ptr<LogDensity> density_;
  std::unique_ptr<OutputWriter> writer_;
};

inline const CompileOptions kInterpreted{.tape = {.native_code = false}, .unrolling = Unrolling::Never};
inline const CompileOptions kDirect{.unrolling = Unrolling::Never};

inline void expect_close(const Numbers& got, const Numbers& want, double tolerance, const char* what) {
  for (std::size_t k = 0; k < want.size(); ++k) {
    if (got[k] == want[k] || (std::isnan(got[k]) && std::isnan(want[k]))) continue;
    ASSERT_NEAR(got[k], want[k], tolerance * (1 + std::fabs(want[k]))) << what << ' ' << k;
  }
}

inline void expect_same_density(const Answer& got, const Answer& want) {
  ASSERT_EQ(got.density_error.empty(), want.density_error.empty()) << got.density_error << want.density_error;
  if (!want.density_error.empty()) return;
  expect_close({got.density}, {want.density}, 1e-10, "density");
  if (std::isfinite(want.density)) expect_close(got.gradient, want.gradient, 1e-7, "gradient");
}

/// Whether a recurrence magnifies even the roundings that a tape may change.
inline bool is_chaotic(Engine& engine, Numbers point, std::uint64_t seed, const Answer& answer) {
  if (std::ranges::any_of(answer.gradient, [](double slope) { return std::fabs(slope) > 1e6; })) return true;
  for (double& x : point) x *= 1 + 1e-14;
  const Answer nearby = engine.answer(point, seed);
  const auto is_near = [](double a, double b) { return !(std::fabs(a - b) > 1e-10 * (1 + std::fabs(a))); };
  return !is_near(answer.density, nearby.density) ||
         !std::ranges::equal(answer.outputs, nearby.outputs, is_near);
}

/// Direct code must give the interpreter's very digits, draws, prints and messages. Returns how many points
/// had a density.
inline int expect_engines_agree(const std::string& text, int point_count = 4, bool checks_tapes = true) {
  SCOPED_TRACE(text);
  Engine interpreted(text, kInterpreted), direct(text, kDirect);
  std::optional<Engine> taped;
  if (checks_tapes) taped.emplace(text, CompileOptions());
  Rng rng(3);
  Numbers point(interpreted.dimension());
  int accepted = 0;
  for (int trial = 0; trial < point_count && !testing::Test::HasFailure(); ++trial) {
    for (double& x : point) x = 4 * rng.uniform() - 2;
    SCOPED_TRACE(fmt::format("at {{{}}}", fmt::join(point, ", ")));
    const Answer want = interpreted.answer(point, trial);
    accepted += want.density_error.empty() && std::isfinite(want.density) ? 1 : 0;
    {
      SCOPED_TRACE("direct code");
      const Answer got = direct.answer(point, trial);
      expect_same_density(got, want);
      EXPECT_EQ(got.density_error, want.density_error);
      EXPECT_EQ(got.output_error, want.output_error);
      EXPECT_EQ(got.printed, want.printed);
      expect_close(got.outputs, want.outputs, 0, "output");
    }
    if (!taped || is_chaotic(interpreted, point, trial, want)) continue;
    SCOPED_TRACE("tapes");
    const Answer got = taped->answer(point, trial);
    // A tape reports at once a mistake that every point meets, even one that is rejected first.
    if (got.density_error.empty() || std::isfinite(want.density)) expect_same_density(got, want);
    EXPECT_EQ(got.output_error.empty(), want.output_error.empty()) << got.output_error << want.output_error;
    if (want.output_error.empty()) expect_close(got.outputs, want.outputs, 1e-9, "output");
  }
  return accepted;
}

}  // namespace stanc
