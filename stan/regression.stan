// Every regression that trivet accepts. Family, design and priors are data, so it compiles once.
//
// The density is that of brms's generated programs. What differs is the coordinates that NUTS
// moves in: coordinates.py chooses them so that the posterior is close to a standard normal.
functions {
  /* Standard normal variates `e` that stand for effects `spread * e`, about which the data say
     roughly exp(pull * effect - information * effect^2 / 2). `z` is e standardised under that
     approximation: non-centred where the data are weak, and centred where they are strong. */
  vector innovations_lp(vector z, real spread, vector information, vector pull) {
    vector[rows(z)] width = inv_sqrt(1 + square(spread) * information);
    vector[rows(z)] e = width .* (z + spread * width .* pull);
    target += std_normal_lpdf(e) + sum(log(width));
    return e;
  }

  /* The Cholesky factor with these canonical partial correlations, under an LKJ prior. */
  matrix lkj_factor_lp(vector partial, int q, real eta) {
    matrix[q, q] L = identity_matrix(q);
    int at = 1;
    for (i in 2:q) {
      for (j in 1:(i - 1)) {
        target += log(L[i, i]);  // Jacobian of the next line
        L[i, j] = partial[at] * L[i, i];
        L[i, i] *= sqrt(1 - square(partial[at]));
        at += 1;
      }
    }
    target += lkj_corr_cholesky_lpdf(L | eta);
    return L;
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

  /* The likelihood at the linear predictor `rest + Q * theta`. */
  real response_lpdf(data vector y, int family, data matrix Q, vector theta, vector rest,
                     real sigma, real nu, real shape, data vector se,
                     array[] int counts, array[] int trials) {
    if (family == 3) return bernoulli_logit_glm_lupmf(counts | Q, rest, theta);
    if (family == 5) return poisson_log_glm_lupmf(counts | Q, rest, theta);
    if (family == 1 && rows(se) == 0) return normal_id_glm_lupdf(y | Q, rest, theta, sigma);
    vector[rows(rest)] mu = rest + Q * theta;
    if (family == 4) return binomial_logit_lupmf(counts | trials, mu);
    // The GLM form of this one loses all precision at a large shape, and chains get stuck there.
    if (family == 6) return neg_binomial_2_log_lupmf(counts | mu, shape);
    if (rows(se) == 0) return student_t_lupdf(y | nu, mu, sigma);
    vector[rows(rest)] spread = sqrt(square(sigma) + square(se));
    return family == 1 ? normal_lupdf(y | mu, spread) : student_t_lupdf(y | nu, mu, spread);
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
  int K_plain = K - sum(K_shrunk);
  array[N + 1] int Z_starts;
  for (n in 0:N) Z_starts[n + 1] = n * C + 1;
}
parameters {
  vector[K] z_b;
  vector<lower=0>[S] z_scale;
  vector<lower=-1, upper=1>[P] partial;
  vector[M] z_r;
}
transformed parameters {
  vector[K] theta = z_b;  // the coefficients are origin + basis * theta
  vector[3 + C + H] scale = scale_base;
  vector[P] cor;
  vector[M] r;
  scale[scale_at] = scale_base[scale_at] + scale_unit .* z_scale;
  if (H + G > 0) {
    real sharpness = pilot_sigma > 0 ? square(pilot_sigma / scale[1]) : 1;
    int k = 0;
    for (h in 1:H) {
      int from = k + 1;
      k += K_shrunk[h];
      real tau = scale[3 + C + h];
      theta[(K_plain + from):(K_plain + k)] = tau * innovations_lp(
        z_b[(K_plain + from):(K_plain + k)], tau,
        sharpness * shrunk_information[from:k], sharpness * shrunk_pull[from:k]);
    }

    vector[M] pull_now = pull - pull_slope * theta;
    int c = 0;
    int m = 0;
    int p = 0;
    int link = 0;
    for (g in 1:G) {
      int J = term_levels[g];
      int q = term_columns[g];
      matrix[q, q] L = block(fixed_factors, c + 1, c + 1, q, q);
      if (lkj_eta[g] > 0) {
        L = lkj_factor_lp(segment(partial, p + 1, choose(q, 2)), q, lkj_eta[g]);
        for (i in 2:q) {
          for (j in 1:(i - 1)) {
            p += 1;
            cor[p] = dot_product(L[i], L[j]);
          }
        }
      }
      array[q] vector[J] e;
      for (i in 1:q) {
        c += 1;
        vector[J] known = sharpness * segment(information, m + 1, J);
        vector[J] drawn = segment(pull_now, m + 1, J);
        for (earlier in 1:column_links[c]) {
          drawn -= segment(link_weight, link + 1, J) .* r[segment(link_effect, link + 1, J)];
          link += J;
        }
        real spread = scale[3 + c] * L[i, i];
        if (i == 1) {
          e[i] = innovations_lp(segment(z_r, m + 1, J), spread, known, sharpness * drawn);
          r[(m + 1):(m + J)] = spread * e[i];
        } else {
          vector[J] expected = scale[3 + c] * L[i, 1] * e[1];
          for (j in 2:(i - 1)) expected += scale[3 + c] * L[i, j] * e[j];
          e[i] = innovations_lp(segment(z_r, m + 1, J), spread, known,
                                sharpness * drawn - known .* expected);
          r[(m + 1):(m + J)] = expected + spread * e[i];
        }
        m += J;
      }
    }
  }
}
model {
  if (K_normal + K_student > 0) {
    vector[K] b = origin + basis * theta;
    if (K_normal > 0) b[normal_at] ~ normal(normal_args[1], normal_args[2]);
    if (K_student > 0) b[student_at] ~ student_t(student_args[1], student_args[2], student_args[3]);
  }
  for (s in 1:S) scale[scale_at[s]] ~ scale_prior(scale_prior_kind[s], scale_prior_args[s]);

  if (G == 0) {
    y ~ response(family, Q, theta, base, scale[1], scale[2], scale[3], se, counts, trials);
  } else {
    y ~ response(family, Q, theta, base + csr_matrix_times_vector(N, M, Z_values, Z_effects, Z_starts, r),
                 scale[1], scale[2], scale[3], se, counts, trials);
  }
  if (N_folded > 0) target += -N_folded * log(scale[1]);
}
