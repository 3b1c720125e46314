// Register allocation and encoding of one copy of a pass's operations, through Xbyak.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include "tape/native/select.hpp"

namespace stanc::native {

inline constexpr int kRegisterCount = 16;

/// The general registers that hold the start of each Space.
using BaseRegisters = std::array<Xbyak::Reg64, kSpaceCount>;

struct BodySetting {
  bool is_packed;
  BaseRegisters bases;
  /// Whether rax holds the lane's offset in bytes.
  bool is_indexed;
  /// Where free scratch space begins.
  std::uint32_t first_spill;
  /// For each scalar that packed code adds to, the register or else the scratch slot of its partial sums.
  std::span<const std::uint32_t> sums = {};
  int register_count = kRegisterCount;
};

/// For one lane, or packed for four. Returns the end of the scratch space used.
std::uint32_t encode_body(Xbyak::CodeGenerator& out, const Selection& selection, const BodySetting& setting);

}  // namespace stanc::native
