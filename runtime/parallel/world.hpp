// The processes that mpirun started.
#pragma once

#include <memory>

#include "parallel/ranks.hpp"

namespace stanc {

/// Destroying it waits for the other ranks to do so.
class World : public Ranks {
 public:
  /// The ranks that give the same number, in their order here. It must not outlive this.
  virtual std::unique_ptr<Ranks> team(int number) = 0;
  /// Ends every rank's process with status 1.
  [[noreturn]] virtual void abort() = 0;
};

/// Null unless mpirun started several processes. Throws if this build has no MPI. Call it at most once.
std::unique_ptr<World> join_world();

}  // namespace stanc

/// The entry of libmini-stanc-mpi.so. That is a module so that other runs neither need MPI nor wait for it to
/// load.
extern "C" stanc::World* mini_stanc_join_world();
