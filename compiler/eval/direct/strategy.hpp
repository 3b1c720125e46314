// How a fragment is best run, judged from counts.
#pragma once

#include <cstdint>
#include <optional>

#include "eval/direct/fragment.hpp"

namespace stanc::eval::direct {

enum class Strategy : std::uint8_t { ScalarCode, Tape, Neither };

Strategy strategy_for(const Fragment& fragment);
/// Whether a loop's whole body gains from being one tape, as a step of a Kalman filter does.
bool suits_one_tape(const Fragment& body);

/// Whether an if statement is better off computing both arms: it is tiny, and a draw decides it, which no
/// processor can predict.
bool suits_selecting(const Fragment& branch);

/// Whether it is scalar code for total = total + x, with an active total that x does not depend on.
bool is_running_sum(const Fragment& fragment);

/// How many passes of such a loop to record as one tape, which then loads what they share only once.
int passes_for(const Fragment& body, std::optional<std::int64_t> rows);

/// How many passes of a loop to run side by side, if they are independent and that pays. `rows` is their
/// number, if it is known.
std::optional<std::uint32_t> lanes_for(const Fragment& body, std::optional<std::int64_t> rows);

/// Whether a change in the last place of an active load could become more than a rounding error, as under a
/// comparison. If that is so anywhere in a routine or after it, all its tapes store exact digits.
bool needs_exact_loads(const Fragment& fragment);

/// How a row depends on the parameters, with data and what all rows share as coefficients.
enum class Degree : std::uint8_t { Linear, Squares, Other };
Degree degree_of(const Fragment& body);

}  // namespace stanc::eval::direct
