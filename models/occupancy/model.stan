// Which sites does a species occupy, if a visit may miss it? Run it with --impute y,elevation.
data {
  int N;
  int visits;
  int habitats;
  array[N] int<lower=1, upper=habitats> habitat;
  vector[N] elevation;
  array[N, visits] int<lower=0, upper=1> y;
}
parameters {
  vector[habitats] baseline;
  real slope;
  real<lower=0, upper=1> detection;
  array[N] int<lower=0, upper=1> occupied;
}
model {
  baseline ~ normal(0, 1.5);
  slope ~ normal(0, 1.5);
  elevation ~ std_normal();
  occupied ~ bernoulli_logit(baseline[habitat] + slope * elevation);
  for (n in 1:N)
    y[n] ~ bernoulli(occupied[n] * detection);
}
generated quantities {
  int occupied_sites = sum(occupied);
}
