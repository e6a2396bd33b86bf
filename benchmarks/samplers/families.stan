// The families that peer.stan lacks, as a Stan user would write them: vectorised, with the rows split into
// the usual ones and the rest (zeros, ones or censored). Every predictor has the same slopes and group term.
data {
  int kind;  // see cmdstan_peer.py
  int N, K, P, T, S, U, intercepts, levels, terms, centred, trials, usual, ones;
  matrix[N, K] X;  // centred, with no intercept. The usual rows come first, and the ones last
  vector[N] y;
  array[N] int counts;
  array[N] int group;
  vector[intercepts] df, location, scale;  // of their priors
  array[terms] real sd_scales;
  array[S, 4] real scale_priors;  // kind (2 Student-t, 3 gamma, 4 inverse gamma), then its arguments
}
transformed data {
  int rest = N - usual;
  vector[usual] y1 = y[:usual];
  vector[usual] log_y1 = log(y1);
  array[usual] int counts1 = counts[:usual];
  matrix[usual, K] X1 = X[:usual];
  int glm = !levels && (kind == 1 || kind == 9 || kind == 10);  // whose functions work out eta themselves
}
parameters {
  vector[T ? 0 : P] a;
  matrix[K, P] b;
  ordered[T] cuts;
  vector<lower=0>[terms] sds;
  vector<lower=0>[S] s;
  vector<lower=0, upper=1>[U] p;
  matrix[levels, P] u;
}
model {
  matrix[glm ? 0 : N, P] etas;
  if (!glm) etas = X * b;
  to_vector(b) ~ normal(0, 2);
  if (T) cuts ~ student_t(df, location, scale);
  else a ~ student_t(df, location, scale);
  for (j in 1:P) {
    if (!T && !glm) etas[:, j] += a[j];
    if (levels) {
      sds[j] ~ student_t(3, 0, sd_scales[j]);
      u[:, j] ~ normal(0, centred ? sds[j] : 1);
      etas[:, j] += (centred ? u[:, j] : sds[j] * u[:, j])[group];
    }
  }
  for (j in 1:S) {
    if (scale_priors[j, 1] == 2) s[j] ~ student_t(scale_priors[j, 2], scale_priors[j, 3], scale_priors[j, 4]);
    if (scale_priors[j, 1] == 3) s[j] ~ gamma(scale_priors[j, 2], scale_priors[j, 3]);
    if (scale_priors[j, 1] == 4) s[j] ~ inv_gamma(scale_priors[j, 2], scale_priors[j, 3]);
  }
  vector[glm ? 0 : usual] eta;
  vector[glm ? 0 : rest] others;
  if (!glm) {
    eta = etas[:usual, 1];
    if (rest) others = etas[usual + 1:, 1];
  }

  if (kind == 1) {
    if (glm) log_y1 ~ normal_id_glm(X1, a[1], b[:, 1], s[1]);
    else log_y1 ~ normal(eta, s[1]);
  }
  if (kind == 2) y1 ~ gamma(s[1], s[1] * exp(-eta));
  if (kind == 3) y1 ~ exponential(exp(-eta));
  if (kind == 4) {
    y1 ~ weibull(s[1], exp(eta - lgamma(1 + 1 / s[1])));
    if (rest) target += weibull_lccdf(y[usual + 1:] | s[1], exp(others - lgamma(1 + 1 / s[1])));
  }
  if (kind == 5) target += N * log(s[1]) / 2 - s[1] / 2 * sum(square(y .* exp(-eta) - 1) ./ y);
  if (kind == 6) y ~ exp_mod_normal(eta - s[2], s[1], 1 / s[2]);
  if (kind == 7) y1 ~ beta_proportion(inv_logit(eta), s[1]);
  if (kind == 8) counts ~ beta_binomial(trials, inv_logit(eta) * s[1], inv_logit(-eta) * s[1]);
  if (kind == 9) {
    if (glm) counts ~ ordered_logistic_glm(X, b[:, 1], cuts);
    else counts ~ ordered_logistic(eta, cuts);
  }
  if (kind == 10) {
    if (levels) for (i in 1:N) counts[i] ~ categorical_logit(append_row(0, etas[i]'));
    else counts ~ categorical_logit_glm(X, append_row(0, a), append_col(rep_vector(0, K), b));
  }
  if (kind == 11) counts ~ bernoulli(Phi(eta));
  if (kind == 12) y ~ normal(eta, exp(etas[:, 2]));
  if (kind == 13 || kind == 16) counts1 ~ poisson_log(eta);
  if (kind == 14 || kind == 17) counts1 ~ neg_binomial_2_log(eta, s[1]);
  if (kind == 15) counts1 ~ binomial_logit(trials, eta);
  if (kind == 16) target += -sum(log1m_exp(-exp(eta)));
  if (kind == 17) target += -sum(log1m_exp(-s[1] * log1p_exp(eta - log(s[1]))));

  if (U) target += usual * log1m(p[1]);
  if (kind >= 13 && kind <= 15) {  // a zero may come from either part
    vector[rest] log_zero = kind == 13 ? -exp(others)
      : kind == 14 ? -s[1] * log1p_exp(others - log(s[1])) : -trials * log1p_exp(others);
    target += sum(log(p[1] + (1 - p[1]) * exp(log_zero)));
  } else if (U) {
    target += rest * log(p[1]);
  }
  if (U == 2) target += ones * log(p[2]) + (rest - ones) * log1m(p[2]);
}
