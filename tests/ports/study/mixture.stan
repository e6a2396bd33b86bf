// Two normal components, in order. A `slip` of 1 is a mistake.
data {
  int N, slip;
  vector[N] y;
}
parameters {
  simplex[2] w;
  ordered[2] mu;
  real<lower=0> sigma;
}
model {
  w ~ dirichlet(rep_vector(slip == 1 ? 1 : 2, 2));
  mu ~ normal(0, 5);
  sigma ~ lognormal(0, 1);
  for (n in 1:N)
    target += log_mix(w[1], normal_lpdf(y[n] | mu[1], sigma), normal_lpdf(y[n] | mu[2], sigma));
}
