// Lotka and Volterra's equations. They have poor local modes, and the solver fails far from the posterior.
functions {
  vector change(real t, vector z, vector rate) {
    return [(rate[1] - rate[2] * z[2]) * z[1], (rate[4] * z[1] - rate[3]) * z[2]]';
  }
}
data {
  int<lower=1> N;
  array[N] real times;
  vector<lower=0>[2] first;
  array[N] vector<lower=0>[2] counts;
}
parameters {
  vector<lower=0>[4] rate;
  vector<lower=0>[2] start;
  vector<lower=0>[2] sigma;
}
transformed parameters {
  array[N] vector[2] z = ode_rk45_tol(change, start, 0, times, 1e-5, 1e-3, 500, rate);
}
model {
  rate ~ normal([1, 0.05, 1, 0.05]', [0.5, 0.05, 0.5, 0.05]');
  start ~ lognormal(log(10), 1);
  sigma ~ lognormal(-1, 1);
  first ~ lognormal(log(start), sigma);
  for (n in 1:N) {
    counts[n] ~ lognormal(log(z[n]), sigma);
  }
}
