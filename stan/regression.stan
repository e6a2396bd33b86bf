// Every regression that trivet accepts. Family, design and priors are data, so it compiles once.
//
// The density is that of brms's generated programs. What differs is the coordinates that NUTS
// moves in: coordinates.py chooses them so that the posterior is close to a standard normal.
functions {
  vector scales(data vector base, array[] int free, data vector unit, data vector width, vector z) {
    vector[rows(base)] scale = base;
    for (s in 1:size(free)) scale[free[s]] = base[free[s]] + unit[s] * exp(width[s] * z[s]);
    return scale;
  }

  real scale_prior_lpdf(real x, int kind, data vector args) {
    if (kind == 1) return normal_lupdf(x | args[1], args[2]);
    if (kind == 2) return student_t_lupdf(x | args[1], args[2], args[3]);
    if (kind == 3) return cauchy_lupdf(x | args[1], args[2]);
    if (kind == 4) return exponential_lupdf(x | args[1]);
    if (kind == 5) return gamma_lupdf(x | args[1], args[2]);
    if (kind == 6) return inv_gamma_lupdf(x | args[1], args[2]);
    return 0;  // flat
  }

  /* Standard normal variates e that stand for effects `spread * e`, and the log density of z.
     The data say of each effect roughly exp(pull * effect - information * effect^2 / 2), and
     z is e standardised under that: non-centred where the data are weak, and else centred. */
  tuple(vector, real) innovations(vector z, real spread, real sharpness, data vector information, vector pull) {
    vector[rows(z)] e;
    vector[rows(z)] widths;
    real gain = spread * sharpness;
    real power = spread * gain;
    for (j in 1:rows(z)) {
      widths[j] = inv_sqrt(fma(power, information[j], 1));
      e[j] = widths[j] * fma(gain * widths[j], pull[j], z[j]);
    }
    return (e, sum(log(widths)) - 0.5 * dot_self(e));
  }

  /* The Cholesky factor with these canonical partial correlations, and their LKJ log density. */
  tuple(matrix, real) lkj_factor(vector partial, int q, data real eta) {
    matrix[q, q] L = identity_matrix(q);
    real log_density = 0;
    int at = 1;
    for (i in 2:q) {
      for (j in 1:(i - 1)) {
        log_density += log(L[i, i]);  // the Jacobian of the next line
        L[i, j] = partial[at] * L[i, i];
        L[i, i] *= sqrt(1 - square(partial[at]));
        at += 1;
      }
      log_density += (q - i + 2 * eta - 2) * log(L[i, i]);  // as in lkj_corr_cholesky
    }
    return (L, log_density);
  }
}
data {
  // 1 gaussian, 2 student, 3 bernoulli, 4 binomial, 5 poisson, 6 negbinomial
  int<lower=1, upper=6> family;
  int<lower=1> N;
  int<lower=0> N_folded;  // Gaussian rows that sufficient statistics have replaced
  int<lower=0, upper=1> has_se;
  vector[family <= 2 ? N : 0] y;
  array[family > 2 ? N : 0] int counts;
  array[family == 4 ? N : 0] int trials;
  vector[has_se * N] se;
  vector[N] offsets;

  // Coefficients. The intercept is the centred one where brms would centre it.
  int<lower=0> K;
  matrix[N, K] X;
  int<lower=0> K_normal;
  array[K_normal] int normal_at;
  array[2] vector[K_normal] normal_args;
  int<lower=0> K_student;
  array[K_student] int student_at;
  array[3] vector[K_student] student_args;
  int<lower=0> H;  // hyperscales
  array[H] int K_shrunk;  // coefficients under each

  // Group terms. Each has a column of effects for each of its coefficients.
  int<lower=0> G;
  array[G] int term_levels;
  array[G] int term_columns;
  vector[G] lkj_eta;  // 0 where the correlations are fixed
  int<lower=0> C;  // columns of all terms
  int<lower=0> M;  // effects of all columns
  int<lower=0> P;  // free correlations
  matrix[C, C] fixed_factors;  // block diagonal
  vector[N * C] Z_values;  // the effects' design, in compressed sparse rows
  array[N * C] int Z_effects;

  // Positive parameters: sigma, nu, shape, each column's SD, then the hyperscales.
  vector[3 + C + H] scale_base;  // a fixed one's value, or a free one's lower bound
  int<lower=0> S;  // free ones
  array[S] int scale_at;
  array[S] int scale_prior_kind;
  array[S] vector[3] scale_prior_args;

  // Coordinates. These change the sampler's speed, and not the posterior.
  vector[S] scale_unit;
  vector[S] scale_width;  // the rough SD of its log
  real<lower=0> pilot_sigma;  // the sigma behind each information and pull, or 0 if there is none
  vector[K] origin;
  matrix[K, K] basis;
  vector[sum(K_shrunk)] shrunk_information;
  vector[sum(K_shrunk)] shrunk_pull;
  vector[M] information;
  vector[M] pull;
  matrix[M, K] pull_slope;
  array[C] int column_links;  // earlier columns whose effects alter this one's pull
  int<lower=0> N_links;
  vector[N_links] link_weight;
  array[N_links] int link_effect;
}
transformed data {
  matrix[N, K] Q = X * basis;
  vector[N] base = offsets + X * origin;
  matrix[N, K + 1] base_and_Q = append_col(base, Q);
  vector[rows(y)] y_less_base = y - head(base, rows(y));
  matrix[M, K + 1] pull_and_slope = append_col(pull, -pull_slope);
  int K_plain = K - sum(K_shrunk);
  // The coefficients' standardised distances from their priors' centres are linear in theta.
  vector[K_normal] normal_origin = (origin[normal_at] - normal_args[1]) ./ normal_args[2];
  matrix[K_normal, K] normal_basis = diag_pre_multiply(inv(normal_args[2]), basis[normal_at]);
  vector[K_student] student_origin = (origin[student_at] - student_args[2]) ./ student_args[3];
  matrix[K_student, K] student_basis = diag_pre_multiply(inv(student_args[3]), basis[student_at]);
  vector[K_normal] zeros = zeros_vector(K_normal);
  array[N + 1] int Z_starts;
  for (n in 0:N) Z_starts[n + 1] = n * C + 1;
  int hierarchical = H + G > 0;
  int one_intercept = C == 1 && min(Z_values) == 1 && max(Z_values) == 1;
  int only_se = has_se && scale_base[1] == 0 && (S == 0 || scale_at[1] > 1);
}
parameters {
  vector[K] z_b;
  vector[S] z_scale;
  vector<lower=-1, upper=1>[P] partial;
  vector[M] z_r;
}
transformed parameters {
  vector[K - K_plain] shrunk;  // the end of theta, where the coefficients are origin + basis * theta
  vector[P] cor;
  vector[M] r;
  real log_hierarchy = 0;  // the log prior of shrunk, cor and r, in the sampler's coordinates
  if (hierarchical) {
    vector[3 + C + H] scale = scales(scale_base, scale_at, scale_unit, scale_width, z_scale);
    real sharpness = pilot_sigma > 0 ? square(pilot_sigma / scale[1]) : 1;
    int k = 0;
    for (h in 1:H) {
      int count = K_shrunk[h];
      tuple(vector[count], real) e = innovations(
        segment(z_b, K_plain + k + 1, count), scale[3 + C + h], sharpness,
        segment(shrunk_information, k + 1, count), segment(shrunk_pull, k + 1, count));
      shrunk[(k + 1):(k + count)] = scale[3 + C + h] * e.1;
      log_hierarchy += e.2;
      k += count;
    }

    vector[M] pulls = pull_and_slope * append_row(1, append_row(head(z_b, K_plain), shrunk));
    int c = 0;
    int m = 0;
    int p = 0;
    int link = 0;
    for (g in 1:G) {
      int J = term_levels[g];
      int q = term_columns[g];
      tuple(matrix[q, q], real) L = (block(fixed_factors, c + 1, c + 1, q, q), 0);
      if (lkj_eta[g] > 0) {
        L = lkj_factor(segment(partial, p + 1, choose(q, 2)), q, lkj_eta[g]);
        log_hierarchy += L.2;
        for (i in 2:q) {
          for (j in 1:(i - 1)) {
            p += 1;
            cor[p] = dot_product(L.1[i], L.1[j]);
          }
        }
      }
      // The term's effects are sd * L * e, a column at a time, each given those before it.
      array[q] tuple(vector[J], real) e;
      for (i in 1:q) {
        c += 1;
        vector[J] column_pull = segment(pulls, m + 1, J);
        for (earlier in 1:column_links[c]) {
          column_pull -= segment(link_weight, link + 1, J) .* r[segment(link_effect, link + 1, J)];
          link += J;
        }
        vector[J] expected;
        if (i > 1) {
          expected = scale[3 + c] * L.1[i, 1] * e[1].1;
          for (j in 2:(i - 1)) expected += scale[3 + c] * L.1[i, j] * e[j].1;
          column_pull -= segment(information, m + 1, J) .* expected;
        }
        real spread = scale[3 + c] * L.1[i, i];
        e[i] = innovations(segment(z_r, m + 1, J), spread, sharpness, segment(information, m + 1, J), column_pull);
        for (j in 1:J) r[m + j] = i > 1 ? fma(spread, e[i].1[j], expected[j]) : spread * e[i].1[j];
        log_hierarchy += e[i].2;
        m += J;
      }
    }
  }
}
model {
  vector[K] theta = z_b;
  vector[3 + C + H] scale = scales(scale_base, scale_at, scale_unit, scale_width, z_scale);
  real sigma = scale[1];
  if (H > 0) theta[(K_plain + 1):] = shrunk;

  target += dot_product(scale_width, z_scale);  // the Jacobian of `scales`
  if (hierarchical) target += log_hierarchy;
  if (K_normal > 0) zeros ~ normal_id_glm(normal_basis, normal_origin, theta, 1.0);
  if (K_student > 0) student_origin + student_basis * theta ~ student_t(student_args[1], 0, 1);
  for (s in 1:S) scale[scale_at[s]] ~ scale_prior(scale_prior_kind[s], scale_prior_args[s]);

  if (N_folded > 0) target += -N_folded * log(sigma);
  if (G == 0 && family == 1 && !has_se) {
    y ~ normal_id_glm(Q, base, theta, sigma);
  } else if (G == 0 && family == 2 && !has_se) {
    y_less_base ~ student_t(scale[2], Q * theta, sigma);
  } else if (G == 0 && family == 3) {
    counts ~ bernoulli_logit_glm(Q, base, theta);
  } else if (G == 0 && family == 5) {
    counts ~ poisson_log_glm(Q, base, theta);
  } else if (G == 0 && family == 6 && scale[3] < 1e4) {
    // Past that shape the GLM form loses precision. Both forms keep their constants, so that they meet.
    target += neg_binomial_2_log_glm_lpmf(counts | Q, base, theta, scale[3]);
  } else {
    vector[N] mu = base_and_Q * append_row(1, theta);
    if (one_intercept) mu += r[Z_effects];
    else if (G > 0) mu += csr_matrix_times_vector(N, M, Z_values, Z_effects, Z_starts, r);
    if (family == 1 && only_se) {
      y ~ normal(mu, se);
    } else if (has_se) {
      vector[N] spread = sqrt(square(sigma) + square(se));
      if (family == 1) y ~ normal(mu, spread);
      if (family == 2) y ~ student_t(scale[2], mu, spread);
    } else {
      if (family == 1) y ~ normal(mu, sigma);
      if (family == 2) y ~ student_t(scale[2], mu, sigma);
    }
    if (family == 3) counts ~ bernoulli_logit(mu);
    if (family == 4) counts ~ binomial_logit(trials, mu);
    if (family == 5) counts ~ poisson_log(mu);
    if (family == 6) target += neg_binomial_2_log_lpmf(counts | mu, scale[3]);
  }
}
