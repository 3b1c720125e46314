// World on MPI. A call that fails ends every rank, as is MPI's default.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include <mpi.h>

#include "parallel/world.hpp"

namespace stanc {
namespace {

/// MPI's own waiting keeps a core busy, however long it lasts.
void wait_for(MPI_Request& request) {
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kBusyWait = std::chrono::milliseconds(20);
  const Clock::time_point start = Clock::now();
  for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;) {
    if (Clock::now() - start > kBusyWait) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

/// MPI counts in ints.
template <class Byte, class Begin>
void transfer(std::span<Byte> bytes, Begin begin) {
  constexpr std::size_t kLongest = std::size_t{1} << 30;
  for (std::size_t done = 0; done < bytes.size(); done += kLongest) {
    MPI_Request request = MPI_REQUEST_NULL;
    begin(&bytes[done], static_cast<int>(std::min(kLongest, bytes.size() - done)), &request);
    wait_for(request);
  }
}

class MpiWorld final : public World {
 public:
  explicit MpiWorld(MPI_Comm ranks) : ranks_(ranks) {
    MPI_Comm_rank(ranks, &rank_);
    MPI_Comm_size(ranks, &size_);
  }
  MpiWorld(const MpiWorld&) = delete;
  MpiWorld& operator=(const MpiWorld&) = delete;
  ~MpiWorld() override { ranks_ == MPI_COMM_WORLD ? MPI_Finalize() : MPI_Comm_free(&ranks_); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void send(std::span<const std::byte> bytes, int to) override {
    transfer(bytes, [&](const std::byte* piece, int count, MPI_Request* request) {
      MPI_Isend(piece, count, MPI_BYTE, to, 0, ranks_, request);
    });
  }
  void receive(std::span<std::byte> bytes, int from) override {
    transfer(bytes, [&](std::byte* piece, int count, MPI_Request* request) {
      MPI_Irecv(piece, count, MPI_BYTE, from, 0, ranks_, request);
    });
  }
  void broadcast(std::span<std::byte> bytes, int from) override {
    transfer(bytes, [&](std::byte* piece, int count, MPI_Request* request) {
      MPI_Ibcast(piece, count, MPI_BYTE, from, ranks_, request);
    });
  }

  std::unique_ptr<Ranks> team(int number) override {
    MPI_Comm team = MPI_COMM_NULL;
    MPI_Comm_split(ranks_, number, rank_, &team);
    return std::make_unique<MpiWorld>(team);
  }

  [[noreturn]] void abort() override {
    MPI_Abort(MPI_COMM_WORLD, 1);
    std::_Exit(1);
  }

 private:
  MPI_Comm ranks_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace
}  // namespace stanc

stanc::World* mini_stanc_join_world() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  return new stanc::MpiWorld(MPI_COMM_WORLD);
}
