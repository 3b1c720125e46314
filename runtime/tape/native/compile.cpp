// Each pass of code as a function in the System V calling convention.
#include "tape/native/compile.hpp"

#if defined(__x86_64__)

#include <algorithm>
#include <utility>

#include "tape/native/body.hpp"

namespace stanc {
namespace native {
namespace {

using namespace Xbyak::util;
using Xbyak::Xmm;

constexpr int kMostSumRegisters = 9;
constexpr std::size_t kMostBytesPerOperation = 96;
constexpr std::size_t kPrefetchBytes = 9;

/// Scalar code may call functions, so it keeps its bases in registers that they preserve.
std::uint32_t encode_scalar_pass(Xbyak::CodeGenerator& out, const Selection& selection,
                                 std::uint32_t first_spill) {
  constexpr int kArgumentBytes = 8 * kMaxPrimitiveArity;
  static_assert(kArgumentBytes % 16 == 0, "calls need an aligned stack");
  const bool has_calls = std::ranges::any_of(selection.operations,
                                             [](const Operation& each) { return each.code == Code::Call; });
  if (has_calls) {
    for (const auto& [saved, argument] : {std::pair(rbx, rdi), std::pair(rbp, rcx), std::pair(r14, rdx)}) {
      out.push(saved);
      out.mov(saved, argument);
    }
    out.sub(rsp, kArgumentBytes);
  }
  const BaseRegisters bases =
      has_calls ? BaseRegisters{rbx, rbx, r14, rbp, rbp} : BaseRegisters{rdi, rsi, rdx, rcx, r8};
  const std::uint32_t spill_end = encode_body(out, selection, {false, bases, false, first_spill});
  if (has_calls) {
    out.add(rsp, kArgumentBytes);
    for (const Xbyak::Reg64& saved : {r14, rbp, rbx}) out.pop(saved);
  }
  out.ret();
  return spill_end;
}

/// Repeats `body` while rax, which it advances by `step`, is below `end`.
template <class Body>
void encode_loop(Xbyak::CodeGenerator& out, const Xbyak::Reg64& end, int step, Body body) {
  Xbyak::Label top;
  Xbyak::Label done;
  out.cmp(rax, end);
  out.jae(done, Xbyak::CodeGenerator::T_NEAR);
  out.L(top);
  body();
  out.add(rax, step);
  out.cmp(rax, end);
  out.jb(top, Xbyak::CodeGenerator::T_NEAR);
  out.L(done);
}

/// Offsets in bytes from this tile's constants, each the start of two columns of the next tile's.
using Prefetches = std::vector<std::size_t>;

/// Constants that outgrow the cache are asked for a tile ahead. The passes share that by their lengths, so
/// that memory is busy throughout.
std::vector<Prefetches> plan_prefetches(const Loop& loop) {
  constexpr std::size_t kCachedDoubles = 1 << 19;
  std::vector<Prefetches> plan(loop.passes.size());
  if (loop.constants_per_tile * (loop.lanes / loop.tile) <= kCachedDoubles) return plan;
  std::size_t length = 0;
  for (const Pass& pass : loop.passes) length += pass.code.size();
  std::size_t next = 0;
  for (std::size_t k = 0, done = 0; k < plan.size(); ++k) {
    done += loop.passes[k].code.size();
    for (; next * length < done * loop.constants_per_tile; next += std::size_t{2} * loop.tile)
      plan[k].push_back(8 * (loop.constants_per_tile + next));
  }
  return plan;
}

/// Four lanes at a time, then any that are left one at a time.
std::uint32_t encode_vector_pass(Xbyak::CodeGenerator& out, const Selection& selection, std::uint32_t lanes,
                                 const Prefetches& prefetches, std::uint32_t first_spill) {
  std::vector<Slot> summed;
  for (const Operation& operation : selection.operations) {
    if (operation.code == Code::Accumulate && operation.address.is_uniform())
      summed.push_back(operation.address.offset);
  }
  const int in_registers = std::min<int>(static_cast<int>(summed.size()), kMostSumRegisters);
  const auto in_memory = [&](std::uint32_t place) {
    return ptr[rdx + std::size_t{8} * (place - kRegisterCount)];
  };
  std::vector<std::uint32_t> sums;
  out.vxorpd(xmm0, xmm0, xmm0);
  for (int k = 0; k < std::ssize(summed); ++k) {
    sums.push_back(k < in_registers ? kRegisterCount - 1 - k
                                    : kRegisterCount + std::exchange(first_spill, first_spill + 4));
    k < in_registers ? out.vmovapd(Xmm(static_cast<int>(sums.back())), xmm0)
                     : out.vmovupd(in_memory(sums.back()), ymm0);
  }

  const BaseRegisters bases{rdi, rsi, rdx, rcx, r8};
  std::uint32_t spill_end = first_spill;
  out.xor_(eax, eax);
  out.shl(r9, 3);
  out.mov(r10, r9);
  out.and_(r10, -32);
  encode_loop(out, r10, 32, [&] {
    for (const std::size_t offset : prefetches) out.prefetcht1(ptr[r8 + rax * 2 + offset]);
    spill_end =
        encode_body(out, selection, {true, bases, true, first_spill, sums, kRegisterCount - in_registers});
  });
  for (std::size_t k = 0; k < summed.size(); ++k) {
    const Xbyak::Ymm partial(sums[k] < kRegisterCount ? static_cast<int>(sums[k]) : 0);
    if (sums[k] >= kRegisterCount) out.vmovupd(partial, in_memory(sums[k]));
    out.vextractf128(xmm1, partial, 1);
    out.vaddpd(xmm1, xmm1, Xmm(partial.getIdx()));
    out.vunpckhpd(xmm0, xmm1, xmm1);
    out.vaddsd(xmm1, xmm1, xmm0);
    out.vaddsd(xmm1, xmm1, ptr[rdi + std::size_t{8} * summed[k]]);
    out.vmovsd(ptr[rdi + std::size_t{8} * summed[k]], xmm1);
  }
  out.vzeroupper();
  if (lanes % 4 != 0) {
    encode_loop(out, r9, 8, [&] {
      spill_end = std::max(spill_end, encode_body(out, selection, {false, bases, true, first_spill}));
    });
  }
  out.ret();
  return spill_end;
}

}  // namespace
}  // namespace native

void compile_native_code(Program& program) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  // Room for the worst case; pages that are never written cost nothing.
  std::size_t bytes = 0;
  for (const Loop& loop : program.loops) {
    for (const Pass& pass : loop.passes) bytes += 256 + 4 * native::kMostBytesPerOperation * pass.code.size();
    bytes += native::kPrefetchBytes * loop.constants_per_tile / loop.tile;
  }
  if (bytes == 0) return;

  const auto out = std::make_shared<Xbyak::CodeGenerator>(bytes, Xbyak::DontSetProtectRWE);
  const auto first_spill = static_cast<std::uint32_t>(program.scratch_size);
  std::vector<std::pair<Pass*, NativeCode>> compiled;
  for (Loop& loop : program.loops) {
    const auto prefetches = native::plan_prefetches(loop);
    for (Pass& pass : loop.passes) {
      if (pass.kind != Pass::Kind::Code) continue;
      const native::Selection selection = native::select_operations(pass, program);
      out->align(16);
      compiled.emplace_back(&pass, out->getCurr<NativeCode>());
      const std::uint32_t spill_end =
          loop.lanes == 1 ? native::encode_scalar_pass(*out, selection, first_spill)
                          : native::encode_vector_pass(*out, selection, loop.lanes,
                                                       prefetches[&pass - loop.passes.data()], first_spill);
      program.scratch_size = std::max<std::size_t>(program.scratch_size, spill_end);
    }
  }
  if (!out->setProtectModeRE(false)) return;
  program.native_memory =
      std::shared_ptr<const void>(out.get(), [out](const void*) { out->setProtectModeRW(false); });
  for (const auto& [pass, code] : compiled) pass->native = code;
  for (std::vector<Step>* steps : {&program.forward, &program.reverse}) {
    for (Step& step : *steps) {
      if (step.kind == Step::Kind::Loop && program.loops[step.index].lanes == 1)
        step.scalar_code = program.loops[step.index].passes.front().native;
    }
  }
}

}  // namespace stanc

#else

void stanc::compile_native_code(Program& /*program*/) {}

#endif
