// A linear regression whose K coefficients vary between J groups, written as one would say it.
// Some coefficients hardly vary, which makes a funnel: warmup non-centres them.
data {
  int<lower=1> N;
  int<lower=1> J;
  int<lower=1> K;
  array[N] int<lower=1, upper=J> group;
  matrix[N, K] x;
  vector[N] y;
}
parameters {
  vector[K] mu;
  vector<lower=0>[K] tau;
  array[J] vector[K] beta;
  real<lower=0> sigma;
}
model {
  mu ~ normal(0, 5);
  tau ~ normal(0, 2);
  sigma ~ exponential(0.5);
  for (j in 1:J) {
    beta[j] ~ normal(mu, tau);
  }
  for (n in 1:N) {
    y[n] ~ normal(x[n] * beta[group[n]], sigma);
  }
}
generated quantities {
  vector[N] y_rep;
  vector[N] log_lik;
  for (n in 1:N) {
    real expected = x[n] * beta[group[n]];
    y_rep[n] = normal_rng(expected, sigma);
    log_lik[n] = normal_lpdf(y[n] | expected, sigma);
  }
}
