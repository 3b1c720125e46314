parameters {
#include "a.stan"
}
model {
  #include <b.stan>
  part ~ std_normal(); // prior
}
