// The Ricker curve: a fish stock's recruitment peaks, and then falls as its spawners grow in number.
data {
  int<lower=1> N;
  vector<lower=0>[N] spawners;
  vector<lower=0>[N] recruits;
}
parameters {
  // Recruits per spawner in a small stock.
  real<lower=0> productivity;
  // Recruitment at the peak.
  real<lower=0> capacity;
  real<lower=0> sigma;
}
model {
  productivity ~ lognormal(1, 1);
  capacity ~ lognormal(14, 1);
  sigma ~ normal(0, 1);
  vector[N] uncrowded = productivity * spawners;
  recruits ~ lognormal(log(uncrowded) - uncrowded / (e() * capacity), sigma);
}
