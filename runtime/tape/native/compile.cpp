// Makes a function of type NativeCode of each substep of code.
#include "tape/native/compile.hpp"

#include <algorithm>
#include <utility>

#include "native/processor.hpp"
#include "tape/native/lane_loop.hpp"

namespace stanc {
namespace native {
namespace {

/// asmjit holds some hundred bytes for each instruction until it finishes. So it finishes about this often,
/// within the cache, and longer scalar code becomes several functions.
constexpr std::size_t kOperationsAtOnce = 2048;

using Prefetches = std::vector<std::uint32_t>;

/// Constants that outgrow the cache are asked for a tile ahead. The substeps share that by their lengths, so
/// that memory is busy throughout.
std::vector<Prefetches> plan_prefetches(const Loop& loop) {
  constexpr std::size_t kCachedDoubles = 1 << 19;
  std::vector<Prefetches> plan(loop.substeps.size());
  if (loop.constants_per_tile * (loop.lanes / loop.tile) <= kCachedDoubles) return plan;
  std::size_t length = 0;
  for (const Substep& substep : loop.substeps) length += substep.code.size();
  std::size_t next = 0;
  for (std::size_t k = 0, done = 0; k < plan.size(); ++k) {
    done += loop.substeps[k].code.size();
    for (; next * length < done * loop.constants_per_tile; next += std::size_t{2} * loop.tile)
      plan[k].push_back(static_cast<std::uint32_t>(loop.constants_per_tile + next));
  }
  return plan;
}

class SubstepCompiler {
 public:
  SubstepCompiler(TapeProgram& program, int most_lanes)
      : program_(program), most_lanes_(most_lanes), first_free_scratch_(program.scratch_size) {}

  void compile(const Loop& loop, Substep& substep, const Prefetches& prefetches) {
    const Selection selection = select_operations(substep, program_);
    WaitingRoom room(first_free_scratch_);
    if (loop.lanes == 1) {
      compile_scalar_code(selection, room, substep.native);
    } else {
      add_function(substep.native, selection.operations.size(), [&](const Arguments& arguments) {
        write_lane_loop(*out_, selection, loop, prefetches, bases_of(arguments), arguments.back(), room);
      });
    }
    program_.scratch_size = std::max<std::size_t>(program_.scratch_size, room.end());
  }

  /// Sets the addresses of the functions since the last call, or leaves them null.
  void finish() {
    if (out_ == nullptr) return;
    if (std::shared_ptr<const Code> code = out_->finish()) {
      for (const auto& [function, label] : unfinished_) *function = code->function_at<NativeCode>(label);
      program_.native_memory.push_back(std::move(code));
    }
    out_.reset();
    unfinished_.clear();
    unfinished_operations_ = 0;
  }

 private:
  /// The base of each Space, and the number of lanes.
  using Arguments = std::array<Word, kSpaceCount + 1>;

  static std::array<Word, kSpaceCount> bases_of(const Arguments& arguments) {
    std::array<Word, kSpaceCount> bases;
    std::copy_n(arguments.begin(), kSpaceCount, bases.begin());
    return bases;
  }

  void add_function(NativeCode& function, std::size_t operations, const auto& write) {
    if (out_ == nullptr) out_ = VectorAssembler::for_host(most_lanes_);
    Arguments arguments;
    unfinished_.emplace_back(&function, out_->begin_function(arguments));
    write(arguments);
    out_->end_function();
    unfinished_operations_ += operations;
    if (unfinished_operations_ >= kOperationsAtOnce) finish();
  }

  void compile_scalar_code(const Selection& selection, WaitingRoom& room, NativeCode& function) {
    Body body(selection, room, 1, 1);
    const std::size_t length = selection.operations.size();
    const auto add_piece = [&](NativeCode& piece, std::size_t start) {
      const std::size_t end = std::min(length, start + kOperationsAtOnce);
      add_function(piece, end - start, [&](const Arguments& arguments) {
        body.write(*out_, {bases_of(arguments), arguments[static_cast<std::size_t>(Space::Scratch)]}, end);
      });
    };
    if (length <= kOperationsAtOnce) return add_piece(function, 0);

    std::vector<NativeCode> pieces((length + kOperationsAtOnce - 1) / kOperationsAtOnce);
    for (std::size_t k = 0; k < pieces.size(); ++k) add_piece(pieces[k], k * kOperationsAtOnce);
    finish();
    if (std::ranges::count(pieces, nullptr) > 0) return;
    add_function(function, pieces.size(), [&](const Arguments& arguments) {
      for (const NativeCode piece : pieces)
        out_->call_for_word(reinterpret_cast<const void*>(piece), arguments);
    });
  }

  TapeProgram& program_;
  int most_lanes_;
  std::size_t first_free_scratch_;
  std::unique_ptr<VectorAssembler> out_;
  std::vector<std::pair<NativeCode*, Label>> unfinished_;
  std::size_t unfinished_operations_ = 0;
};

}  // namespace
}  // namespace native

void compile_native_code(TapeProgram& program, int most_lanes) {
  if (native::processor_lanes() == 0 || most_lanes < 1) return;
  native::SubstepCompiler compiler(program, most_lanes);
  for (Loop& loop : program.loops) {
    const auto prefetches = native::plan_prefetches(loop);
    for (std::size_t k = 0; k < loop.substeps.size(); ++k) {
      if (loop.substeps[k].kind == Substep::Kind::Code)
        compiler.compile(loop, loop.substeps[k], prefetches[k]);
    }
  }
  compiler.finish();
}

}  // namespace stanc
