// One program for the default tests, as each takes a minute to compile. Its data switch its parts on.
data {
  int<lower=0> K;  // the size of its constrained variables
  matrix[2, 3] centres;
  real top;
  real wall;
  int<lower=1> M;  // x has a normal mixture's density
  vector[M] weights;
  array[M] vector[2] means;
  vector[M] sds;
  int<lower=0> flat;
}
transformed data {
  int some = K > 0;
}
parameters {
  matrix[2, 3] m;
  vector[2] x;
  real<lower=0, upper=top> a;
  real<lower=0, upper=top - a> b;
  array[2 * some] simplex[max(K, 1)] w;
  array[some] cholesky_factor_corr[max(K, 1)] L;
  real u;
  vector[flat] loose;
}
transformed parameters {
  real rate = exp(u);
  jacobian += u;
}
model {
  vector[M] parts = log(weights);
  for (k in 1:M) {
    parts[k] += normal_lpdf(x | means[k], sds[k]);
  }
  target += log_sum_exp(parts);
  to_vector(m) ~ normal(to_vector(centres), 1);
  rate ~ gamma(5, 1);
  for (factor in L) {
    factor ~ lkj_corr_cholesky(2);
  }
  if (rate > wall) {
    reject("past the wall");
  }
}
generated quantities {
  int k = bernoulli_rng(0.3);
}
