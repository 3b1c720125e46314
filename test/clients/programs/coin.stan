// With 7 heads in 20 tosses, theta is beta(9, 15) and z is normal(1, 2).
functions {
  #include prior.stan
}
data {
  int<lower=0> N;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  real<lower=0, upper=1> theta;
  real z;
}
transformed parameters {
  matrix[2, 3] m = theta * [[1, 2, 3], [4, 5, 6]];
}
model {
  theta ~ beta(prior_count(), prior_count());
  z ~ normal(1, 2);
  y ~ bernoulli(theta);
}
generated quantities {
  int heads = binomial_rng(N, theta);
  vector[N] log_lik;
  for (n in 1:N) {
    log_lik[n] = bernoulli_lpmf(y[n] | theta);
  }
}
