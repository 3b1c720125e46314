// The effects are centred and their data are weak, so warmup non-centres them.
data {
  int<lower=1> J;
  vector[J] y;
  real<lower=0> noise;
}
parameters {
  real level;
  real<lower=0> spread;
  vector[J] effect;
}
model {
#include priors.stan
  y ~ normal(effect, noise);
}
generated quantities {
  vector[J] log_lik;
  for (j in 1:J) log_lik[j] = normal_lpdf(y[j] | effect[j], noise);
  real next = normal_rng(level, spread);
}
