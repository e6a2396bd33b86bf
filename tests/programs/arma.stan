// An ARMA(1, 1) series. Where |theta| > 1 its errors explode, and a chain that starts there is stuck.
data {
  int<lower=1> T;
  vector[T] y;
}
parameters {
  real mu;
  real phi;
  real theta;
  real<lower=0> sigma;
}
model {
  vector[T] error;
  error[1] = y[1] - mu - phi * mu;
  for (t in 2:T) {
    error[t] = y[t] - mu - phi * y[t - 1] - theta * error[t - 1];
  }
  error ~ normal(0, sigma);
  mu ~ normal(0, 10);
  [phi, theta] ~ normal(0, 2);
  sigma ~ cauchy(0, 2.5);
}
