#include "tape/native/lane_loop.hpp"

#include <algorithm>
#include <vector>

namespace stanc::native {
namespace {

/// The registers that sums leave to the body, and those that shared values leave, which cost less in memory.
constexpr int kLeftBySums = 7;
constexpr int kLeftBySharedValues = 12;

class LaneLoop {
 public:
  LaneLoop(VectorAssembler& out, const Selection& selection, const Loop& loop,
           const std::array<Word, kSpaceCount>& bases, WaitingRoom& room)
      : out_(out),
        selection_(selection),
        loop_(loop),
        room_(room),
        lanes_(out.unit().lanes),
        surroundings_{bases, bases[static_cast<std::size_t>(Space::Scratch)]},
        across_loop_(selection.operations.size()) {}

  void write(std::span<const std::uint32_t> prefetches, Word lane_count) {
    // Tiles hold whole registers, so only the last has lanes left over.
    const int left_over = static_cast<int>(loop_.lanes % lanes_);
    const bool masks_rest = left_over > 0 && out_.unit().has_masks;
    find_moving_bases();
    hold_across_loop();
    lane_ = out_.word(0);

    if (loop_.lanes >= static_cast<std::uint32_t>(lanes_)) {
      repeat(lanes_, out_.compute(WordOp::Sub, lane_count, lanes_ - 1), [&] {
        for (const std::uint32_t offset : prefetches) prefetch(offset);
        write_body(lanes_, lanes_);
      });
    }
    if (masks_rest) {
      const Label done = out_.new_label();
      if (!has_one_tile()) out_.jump_if(Relation::Equal, lane_, lane_count, true, done);
      write_body(lanes_, left_over);
      if (!has_one_tile()) out_.place(done);
    }
    add_up_sums();
    surroundings_.across_loop = {};
    if (left_over > 0 && !masks_rest) repeat(1, lane_count, [&] { write_body(1, 1); });
  }

 private:
  bool has_one_tile() const { return loop_.lanes <= loop_.tile; }
  Word& base(Space space) { return surroundings_.bases[static_cast<std::size_t>(space)]; }
  Memory memory(Address address) { return doubles_at(base(address.space), address.offset); }

  static std::optional<Address> address_of(const Operation& operation) {
    if (const auto* load = std::get_if<operation::Load>(&operation.action)) return load->from;
    if (const auto* store = std::get_if<operation::Store>(&operation.action)) return store->to;
    if (const auto* sum = std::get_if<operation::Accumulate>(&operation.action)) return sum->to;
    return std::nullopt;
  }

  /// The bases of columns move with the lane, as not every processor can add both an index and an offset.
  void find_moving_bases() {
    for (const Space space : {Space::Column, Space::Scratch, Space::ConstantColumn}) {
      const auto reaches = [&](const Operation& each) {
        return address_of(each) && address_of(each)->space == space;
      };
      if (std::ranges::any_of(selection_.operations, reaches)) moving_.push_back(space);
    }
    // A copy, since the waiting room does not move.
    base(Space::Scratch) = out_.compute(WordOp::Add, surroundings_.scratch, 0);
  }

  /// Sums take the spare registers first, and then values that all lanes share.
  void hold_across_loop() {
    int free = out_.unit().registers;
    for_each_uniform<operation::Accumulate>([&](std::optional<FloatOrMemory>& place, Address) {
      const Float zeros = out_.zeros(lanes_);
      if (free-- > kLeftBySums) return void(place = zeros);
      place = doubles_at(surroundings_.scratch, room_.take(lanes_));
      out_.store_lanes(std::get<Memory>(*place), zeros);
    });
    for_each_uniform<operation::Load>([&](std::optional<FloatOrMemory>& place, Address address) {
      if (free-- > kLeftBySharedValues) place = out_.broadcast(memory(address), lanes_);
    });
    surroundings_.across_loop = across_loop_;
  }

  void add_up_sums() {
    for_each_uniform<operation::Accumulate>([&](std::optional<FloatOrMemory>& place, Address address) {
      const auto* in_memory = std::get_if<Memory>(&*place);
      const Float sums = in_memory != nullptr ? out_.load_lanes(*in_memory, lanes_) : std::get<Float>(*place);
      out_.store(memory(address), out_.compute(BinaryOp::Add, out_.sum_of_lanes(sums), memory(address)));
    });
  }

  template <class Action>
  void for_each_uniform(const auto& visit) {
    for (std::size_t k = 0; k < across_loop_.size(); ++k) {
      const Operation& operation = selection_.operations[k];
      if (std::holds_alternative<Action>(operation.action) && address_of(operation)->is_uniform())
        visit(across_loop_[k], *address_of(operation));
    }
  }

  /// Two columns at twice the lane's pace: a line for each four lanes.
  void prefetch(std::uint32_t offset) {
    for (int lane = 0; lane < lanes_; lane += 4) {
      Memory ahead = memory({Space::ConstantColumn, offset + 2 * lane});
      ahead.index = lane_;
      out_.prefetch(ahead);
    }
  }

  /// Advances by `step` lanes while the lane is below `end`.
  void repeat(int step, Word end, const auto& body) {
    const Label top = out_.new_label();
    const Label done = out_.new_label();
    if (!has_one_tile()) out_.jump_if(Relation::Less, lane_, end, false, done);
    out_.place(top);
    body();
    for (const Space space : moving_) advance(base(space), step * std::int64_t{sizeof(double)});
    advance(lane_, step);
    out_.jump_if(Relation::Less, lane_, end, true, top);
    if (!has_one_tile()) out_.place(done);
  }

  void advance(Word word, std::int64_t step) { out_.move(word, out_.compute(WordOp::Add, word, step)); }

  void write_body(int lanes, int used_lanes) {
    Body(selection_, room_, lanes, used_lanes).write(out_, surroundings_, selection_.operations.size());
  }

  VectorAssembler& out_;
  const Selection& selection_;
  const Loop& loop_;
  WaitingRoom& room_;
  int lanes_;
  Surroundings surroundings_;
  std::vector<std::optional<FloatOrMemory>> across_loop_;
  std::vector<Space> moving_;
  Word lane_ = {};
};

}  // namespace

void write_lane_loop(VectorAssembler& out, const Selection& selection, const Loop& loop,
                     std::span<const std::uint32_t> prefetches, const std::array<Word, kSpaceCount>& bases,
                     Word lane_count, WaitingRoom& room) {
  LaneLoop(out, selection, loop, bases, room).write(prefetches, lane_count);
}

}  // namespace stanc::native
