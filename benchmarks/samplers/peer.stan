// A regression as a Stan user would write it, with the GLM functions wherever there is one.
// It has at most one group term, of one or two coefficients.
functions {
  // prior: kind (0 flat, 1 normal, 2 Student-t, 3 gamma, 4 inverse gamma), then its arguments
  real scale_lpdf(real x, array[] real prior) {
    if (prior[1] == 1) return normal_lupdf(x | prior[2], prior[3]);
    if (prior[1] == 2) return student_t_lupdf(x | prior[2], prior[3], prior[4]);
    if (prior[1] == 3) return gamma_lupdf(x | prior[2], prior[3]);
    if (prior[1] == 4) return inv_gamma_lupdf(x | prior[2], prior[3]);
    return 0;
  }
}
data {
  int family;  // gaussian, student, bernoulli, binomial, poisson, negbinomial, gaussian with se()
  int N, K, levels, Q, centred, has_offset, S, has_nu, normals, students, learnt;
  matrix[N, K] X;
  vector[N] y;
  array[family >= 3 && family <= 6 ? N : 0] int counts;
  array[family == 4 ? N : 0] int trials;
  vector[family == 7 ? N : 0] se;
  vector[has_offset * N] known_offset;
  array[Q > 0 ? N : 0] int group;
  vector[Q == 2 ? N : 0] slope_of;
  array[normals] int normal_at;
  array[students] int student_at;
  array[learnt] int learnt_at;
  vector[K] df, location, scale;
  array[S + has_nu, 4] real scale_priors;
  real lkj;
}
parameters {
  vector[K] raw;
  vector<lower=0>[S] scales;  // the SDs, then a learnt prior scale, then sigma or shape
  vector<lower=1>[has_nu] nu;
  vector<lower=-1, upper=1>[Q == 2] rho;
  array[Q] vector[levels] u;
}
model {
  vector[K] b = raw;
  if (normals) raw[normal_at] ~ normal(location[normal_at], scale[normal_at]);
  if (students) raw[student_at] ~ student_t(df[student_at], location[student_at], scale[student_at]);
  if (learnt) {
    raw[learnt_at] ~ std_normal();
    b[learnt_at] = location[learnt_at] + scales[Q + 1] * raw[learnt_at];
  }
  for (s in 1:S) scales[s] ~ scale(scale_priors[s]);
  if (has_nu) nu[1] ~ scale(scale_priors[S + 1]);

  if (Q == 0 && !has_offset) {
    if (family == 1) y ~ normal_id_glm(X, 0, b, scales[S]);
    if (family == 2) y ~ student_t(nu[1], X * b, scales[S]);
    if (family == 3) counts ~ bernoulli_logit_glm(X, 0, b);
    if (family == 4) counts ~ binomial_logit_glm(trials, X, 0, b);
    if (family == 5) counts ~ poisson_log_glm(X, 0, b);
    if (family == 6) counts ~ neg_binomial_2_log_glm(X, 0, b, scales[S]);
    if (family == 7) y ~ normal_id_glm(X, 0, b, se);
  } else {
    vector[N] rest;
    if (Q == 0) {
      rest = known_offset;
    } else {
      vector[levels] first = centred ? u[1] : scales[1] * u[1];
      u[1] ~ normal(0, centred ? scales[1] : 1);
      rest = first[group];
      if (Q == 2) {
        vector[levels] expected = rho[1] * scales[2] / scales[1] * first;
        real spread = scales[2] * sqrt(1 - square(rho[1]));
        vector[levels] second = centred ? u[2] : expected + spread * u[2];
        if (centred) u[2] ~ normal(expected, spread);
        else u[2] ~ std_normal();
        target += (lkj - 1) * log1m(square(rho[1]));
        rest += second[group] .* slope_of;
      }
      if (has_offset) rest += known_offset;
    }
    if (family == 1) y ~ normal_id_glm(X, rest, b, scales[S]);
    if (family == 2) y ~ student_t(nu[1], rest + X * b, scales[S]);
    if (family == 3) counts ~ bernoulli_logit_glm(X, rest, b);
    if (family == 4) counts ~ binomial_logit_glm(trials, X, rest, b);
    if (family == 5) counts ~ poisson_log_glm(X, rest, b);
    if (family == 6) counts ~ neg_binomial_2_log_glm(X, rest, b, scales[S]);
    if (family == 7) y ~ normal_id_glm(X, rest, b, se);
  }
}
