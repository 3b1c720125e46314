// Eight schools each estimate the effect of coaching, with a known standard error.
// The true effects are pooled towards a common mean, as far as the estimates allow.
data {
  int<lower=1> J;
  vector[J] estimate;
  vector<lower=0>[J] standard_error;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J] theta;
}
model {
  mu ~ normal(0, 10);
  tau ~ normal(0, 10);
  theta ~ normal(mu, tau);
  estimate ~ normal(theta, standard_error);
}
