// The Beverton-Holt curve: a fish stock's recruitment levels off as its spawners grow in number.
functions {
  vector log_recruitment(vector spawners, real productivity, real capacity) {
    return log(productivity * spawners) - log1p(productivity * spawners / capacity);
  }
}
data {
  int<lower=1> N;
  vector<lower=0>[N] spawners;
  vector<lower=0>[N] recruits;
  // Stock sizes at which to predict.
  int<lower=0> M;
  vector<lower=0>[M] spawners_new;
}
parameters {
  // Recruits per spawner in a small stock.
  real<lower=0> productivity;
  // The level that recruitment approaches.
  real<lower=0> capacity;
  real<lower=0> sigma;
}
model {
  productivity ~ lognormal(1, 1);
  capacity ~ lognormal(14, 1);
  sigma ~ normal(0, 1);
  recruits ~ lognormal(log_recruitment(spawners, productivity, capacity), sigma);
}
generated quantities {
  vector[M] median_new = exp(log_recruitment(spawners_new, productivity, capacity));
  array[M] real recruits_new = lognormal_rng(log(median_new), sigma);
  array[N] real recruits_rep;
  vector[N] log_lik;
  {
    vector[N] expected = log_recruitment(spawners, productivity, capacity);
    for (n in 1:N) {
      recruits_rep[n] = lognormal_rng(expected[n], sigma);
      log_lik[n] = lognormal_lpdf(recruits[n] | expected[n], sigma);
    }
  }
}
