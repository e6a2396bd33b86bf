// A regression with group effects. Each value of `slip` above 0 makes one mistake.
data {
  int N, J, slip;
  array[N] int g;
  vector[N] x, y;
}
parameters {
  vector[J] theta;
  real b, mu;
  real<lower=0> tau, sigma;
}
model {
  int rows = slip == 3 ? N - 1 : N;
  mu ~ normal(0, slip == 1 ? inv_sqrt(10.0) : 10);
  if (slip != 4) b ~ normal(0, 100);
  tau ~ normal(0, 2);
  square(sigma) ~ inv_gamma(2, 1);
  if (slip != 2) target += log(sigma);
  theta ~ normal(mu, tau);
  y[1:rows] ~ normal(theta[g[1:rows]] + b * x[1:rows], sigma);
}
