functions {
  real twice(real x);
  real twice(real x) { return 2 * x; }
  tuple(real, array[] int) split(data array[,] int n, complex_vector z) { return (abs(z[1]), n[1, :]); }
  void shift_lp(vector v) { target += -sum(v .* v) / 2; }
  real bump_lpdf(real y, real mu) { return normal_lupdf(y | mu, 1); }
}
data {
  int<lower=0> N; // rows
  array[N] tuple(int<lower=0, upper=1>, vector[2]) rows;
}
transformed data {
  complex z = 1_000.5e-1 + 2i;
  matrix[2, 2] m = [[1, 2], [3, 4]]';
}
parameters {
  real<offset=1, multiplier=2> mu, nu;
  cholesky_factor_cov[3, 2] L;
}
transformed parameters {
  real w = N > 1 && !(N % 2) ? mu ^ -2 : (m \ m)[1, 1];
  jacobian += w;
}
model {
  /* priors */
  mu ~ normal(0, 1) T[0, ];

  for (row in rows) if (row.1) nu ~ bump(row.2[1]); else if (N %/% 2) continue; else break;
  profile("rest") { shift_lp(L[2:, 1]); }
}
generated quantities {
  array[2] int k = {1, poisson_rng(3)};
  (k[1], k[2]) = (k[2], k[1]);
  while (k[1] < 3) k[1] += 1;
  print("k = ", k);
}
