// Failures of pumps, with gamma rates. Each value of `slip` above 0 makes one mistake.
data {
  int N, slip;
  array[N] int failures;
  vector[N] hours;
}
parameters {
  vector<lower=0>[N] theta;
  real<lower=0> alpha, beta;
}
model {
  alpha ~ exponential(slip == 1 ? 2 : 0.5);
  beta ~ gamma(2, 1);
  theta ~ gamma(alpha, beta);
  failures ~ poisson(theta .* hours);
}
