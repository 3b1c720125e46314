// What stands behind the public Program and Model.
#pragma once

#include <array>
#include <mutex>
#include <utility>

#include <mini_stanc.hpp>

#include "eval/compile.hpp"
#include "graph/errors.hpp"
#include "inference/initialisation.hpp"
#include "io/legend.hpp"
#include "types/front_end.hpp"

namespace mini_stanc {

/// Workspaces that threads borrow, so that there are only as many as are ever in use at once.
template <class Worker>
class Pool {
 public:
  /// Returns job(worker). A worker whose job throws is not used again.
  auto with_one(const auto& make, const auto& job) const {
    std::unique_ptr<Worker> worker = take();
    if (!worker) worker = make();
    auto result = job(*worker);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(worker));
    return result;
  }

 private:
  std::unique_ptr<Worker> take() const {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Worker> worker = std::move(idle_.back());
    idle_.pop_back();
    return worker;
  }

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Worker>> idle_;
};

/// A generator that takes up a caller's state, and hands it back advanced.
class BorrowedRng : public stanc::Rng {
 public:
  explicit BorrowedRng(State& lender) : lender_(lender) { state() = lender; }
  ~BorrowedRng() { lender_ = state(); }

 private:
  State& lender_;
};

struct Program::State {
  stanc::FrontEndResult checked;
};

struct Model::State {
  std::vector<stanc::Coding> codings;
  std::unique_ptr<stanc::CompiledModel> model;
  std::string warnings;
  std::function<void(std::string_view)> on_print;
  mutable std::mutex print_mutex;
  /// By Jacobian, and by Block.
  std::array<Pool<stanc::LogDensity>, 2> densities;
  std::array<Pool<stanc::OutputWriter>, 3> writers;

  void print(std::string_view lines) const;
  /// Returns job(printed), and delivers what it printed even if it throws.
  auto printing(const auto& job) const {
    std::string printed;
    try {
      auto result = job(on_print ? &printed : nullptr);
      print(std::exchange(printed, {}));
      return result;
    } catch (...) {
      print(printed);
      throw;
    }
  }
  double gradient(stanc::Doubles point, stanc::MutableDoubles slopes, Jacobian jacobian,
                  std::string* printed) const;
};

/// Returns job(), with the engine's exceptions turned into the public ones.
auto with_public_errors(const auto& job) {
  try {
    return job();
  } catch (const Error&) {
    throw;
  } catch (const stanc::Rejection& rejection) {
    throw Rejection(rejection.what());
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  }
}

/// Checks them too.
stanc::InitSettings init_settings(const InitOptions& options);

}  // namespace mini_stanc
