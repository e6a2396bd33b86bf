// Overdispersed counts with an exposure and standardised group effects. Each `slip` above 0 is a mistake.
data {
  int N, J, slip;
  array[N] int g, y;
  matrix[N, 2] X;
  vector[N] exposure;
}
parameters {
  real a;
  vector[2] beta;
  vector[J] z;
  real<lower=0> tau, phi;
}
model {
  a ~ normal(0, 5);
  beta ~ normal(0, 2);
  z ~ std_normal();
  tau ~ student_t(3, 0, 1);
  phi ~ gamma(2, 0.5);
  y ~ neg_binomial_2_log(a + X * beta + tau * z[g] + (slip != 1) * log(exposure), slip == 2 ? inv(phi) : phi);
}
