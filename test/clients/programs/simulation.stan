generated quantities {
  real x = normal_rng(3, 1);
}
