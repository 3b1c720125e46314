functions {
  real flat_log(real y, real[,] a) { return if_else(y > 0, fabs(y), 1) / 2; }
}
data {
  int N; # rows
  real<lower=0> y[N, 2];
}
parameters { real mu; }
model {
  real s;
  s <- normal_cdf(mu, 0, 1) + multiply_log(2, get_lp());
  increment_log_prob(normal_log(y[1], mu, s) + normal_ccdf_log(0, mu, s));
  lp__ <- lp__ + poisson_log(N, s);
  mu ~ flat(y);
  print(s)
}
