// A stationary autoregression, seen through known noise. A `slip` of 1 is a mistake.
data {
  int N, slip;
  vector[N] y;
}
parameters {
  real<lower=-1, upper=1> phi;
  real<lower=0> s;
  vector[N] h;
}
model {
  s ~ gamma(4, 4);
  h[1] ~ normal(0, slip == 1 ? s : s / sqrt(1 - square(phi)));
  h[2:N] ~ normal(phi * h[1:N - 1], s);
  y ~ normal(h, 0.5);
}
