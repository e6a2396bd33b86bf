"""The Stan functions that change the speed and not the posterior. A program has only those that it uses.

coordinates.py inverts them, and the density check holds the two together. Small matrices are
handled in loops, which compile in half the time that Stan's matrix algebra takes.
"""

CENTRED = """\
/* Effects with the SD `sd`, centred as far as that SD calls for, and the log Jacobian.
   Their rows say roughly exp((pull * r - information * r^2 / 2) / noise^2) of each effect r, and z is r
   standardised given that. With no information or pull, r is sd * z, as in brms. */
tuple(vector, real) centred(vector z, real sd, real noise, data vector information, vector pull) {
  vector[rows(z)] width = inv_sqrt(inv_square(sd) + inv_square(noise) * information);
  return (width .* (z + inv_square(noise) * width .* pull), sum(log(width)));
}"""

CENTRED_EACH = """\
/* The same as `centred`, for effects that each have an SD of their own. */
tuple(vector, real) centred_each(vector z, vector sd, real noise, data vector information, data vector pull) {
  vector[rows(z)] width = inv_sqrt(inv_square(sd) + inv_square(noise) * information);
  return (width .* (z + inv_square(noise) * width .* pull), sum(log(width)));
}"""

CENTRED_SERIES = """\
/* Stationary AR(1) errors, each centred as in `centred` given the one before it, and the log Jacobian. */
tuple(vector, real) centred_series(vector z, real sd, real ar, array[] int previous, array[] int sequence,
                                   real noise, data vector information, vector pull) {
  vector[rows(z)] err, width;
  for (n in sequence) {
    real precision = (previous[n] ? 1 : 1 - square(ar)) / square(sd);
    real expected = previous[n] ? ar * err[previous[n]] : 0;
    width[n] = inv_sqrt(precision + information[n] / square(noise));
    err[n] = width[n] * (z[n] + width[n] * (precision * expected + pull[n] / square(noise)));
  }
  return (err, sum(log(width)));
}"""

LOWER_FACTOR = """\
/* The Cholesky factor of F * F', by Gram and Schmidt's method. */
matrix lower_factor(matrix F) {
  int M = rows(F);
  matrix[M, M] Q = F, L = rep_matrix(0, M, M);
  for (m in 1:M) {
    for (k in m:M) {
      for (j in 1:M) L[k, m] += Q[k, j] * Q[m, j];
      L[k, m] = k == m ? sqrt(L[m, m]) : L[k, m] / L[m, m];
      if (k > m) for (j in 1:M) Q[k, j] -= L[k, m] / L[m, m] * Q[m, j];
    }
  }
  return L;
}"""

CENTRED_COLUMNS = """\
/* Effects [level, column] with the covariance F * F', centred as far as F calls for, and the log Jacobian.
   The rotation, a unit upper triangle, makes the columns orthogonal. Then the rows say roughly
   exp((pull * r - information * r^2 / 2) / noise^2) of each effect r, and z is standardised given that,
   a column at a time. With no information or pull, the effects are z * F', as in brms. */
tuple(matrix, real) centred_columns(matrix z, matrix F, real noise,
                                    data matrix rotation, data matrix information, vector pull) {
  int N = rows(z), M = cols(z);
  matrix[M, M] L = F, later = rep_matrix(0, M, M);
  for (m in 1:M) for (k in (m + 1):M) for (j in 1:k) L[m, j] += rotation[m, k] * F[k, j];
  L = lower_factor(L);
  for (k in 1:M) for (m in 1:k) for (j in (m + 1):k) later[k, m] += square(L[k, j]);
  matrix[N, M] r = rep_matrix(0, N, M);
  real variance = square(noise), volume = 0;
  for (m in 1:M) volume += N * log(L[m, m]);
  for (n in 1:N) {
    for (m in 1:M) {
      real precision = 1, total = 0;
      for (k in m:M) {  // each column that z[n, m] moves
        real gain = L[k, m] / (variance + later[k, m] * information[n, k]);
        precision += L[k, m] * gain * information[n, k];
        total += gain * (pull[n + N * (k - 1)] - information[n, k] * r[n, k]);
      }
      real width = inv_sqrt(precision), e = width * (z[n, m] + width * total);
      for (k in m:M) r[n, k] += L[k, m] * e;
      volume += log(width);
    }
    for (j in 2:M) for (m in 1:(M + 1 - j)) r[n, m] -= rotation[m, M + 2 - j] * r[n, M + 2 - j];
  }
  return (r, volume);
}"""

BOUNDED = """\
/* Numbers between lb and ub, and the log Jacobian. It is Stan's own transform, which can't be rotated. */
tuple(vector, real) bounded(vector z, data vector lb, data vector ub) {
  vector[rows(z)] x, volume = z;
  for (k in 1:rows(z)) {
    if (is_inf(ub[k])) x[k] = lb[k] + exp(z[k]);
    else if (is_inf(lb[k])) x[k] = ub[k] - exp(z[k]);
    else {
      real width = ub[k] - lb[k];
      x[k] = z[k] < 0 ? lb[k] + width * inv_logit(z[k]) : ub[k] - width * inv_logit(-z[k]);
      volume[k] = log(width) + log_inv_logit(z[k]) + log1m_inv_logit(z[k]);
    }
  }
  return (x, sum(volume));
}"""

WALLED = """\
/* An intercept between lb and ub, which may move, and the log Jacobian. It is z, until that comes
   within a few `softness` of either, and then bends. NUTS would diverge if a row left its range. */
tuple(real, real) walled(real z, real lb, real ub, data real softness) {
  if (is_inf(lb)) return (ub - softness * log1p_exp((ub - z) / softness), log_inv_logit((ub - z) / softness));
  real low = (z - lb) / softness;
  if (is_inf(ub)) return (lb + softness * log1p_exp(low), log_inv_logit(low));
  real high = (z - ub) / softness;
  real volume = log_inv_logit(low) + log1m_inv_logit(high) + log1m_exp(high - low);
  return (lb + softness * (log1p_exp(low) - log1p_exp(high)), volume);
}"""

PIVOTED = """\
/* The SDs, the correlations' factor and the log Jacobian, from those with the intercept taken at `pivot`,
   where the rows are. The intercept at 0 has no spread where the slopes' `lean` matches it, which makes a
   narrow neck. Stretching the lean's size there opens that. A pivot of 0 changes nothing. */
tuple(vector, matrix, real) pivoted(vector sdQ, matrix LQ, data vector pivot) {
  if (dot_self(pivot) == 0) return (sdQ, LQ, 0);
  int M = rows(sdQ);
  matrix[M, M] F = diag_pre_multiply(sdQ, LQ);
  vector[M] lean = rep_vector(0, M), sd;
  for (m in 1:M) for (j in 1:m) lean[j] += pivot[m] * F[m, j];
  real size = sqrt(dot_self(lean)), stretched = log(size / sdQ[1]), neck = sqrt((1 - lean[1] / size) / 2);
  real change = asinh(neck * sinh(stretched)) - stretched;
  real volume = log(neck * cosh(stretched) / cosh(stretched + change));
  for (j in 1:M) F[1, j] -= exp(change) * lean[j];
  for (m in 2:M) {
    if (pivot[m] == 0) continue;
    for (j in 1:m) F[m, j] *= exp(change);
    volume += change;
  }
  matrix[M, M] L = lower_factor(F);
  for (m in 1:M) {
    sd[m] = 0;
    for (j in 1:m) sd[m] += square(L[m, j]);
    sd[m] = sqrt(sd[m]);
    for (j in 1:m) L[m, j] /= sd[m];
  }
  for (m in 2:(M - 1)) volume += (M - m) * log(LQ[m, m] / L[m, m]);
  return (sd, L, volume + M * log(sdQ[1] / sd[1]));
}"""

BRIDGE = """\
/* Bumps [centre, width, height] over log SDs, which fill the valley between two modes so that NUTS crosses.
   Keeping each draw with probability exp(-bridge) restores the posterior. Exported data have no bumps. */
real bridge(vector sd, data matrix bumps) {
  real height = 0;
  for (k in 1:rows(sd)) height += bumps[k, 3] * exp(-square((log(sd[k]) - bumps[k, 1]) / bumps[k, 2]));
  return height;
}"""

FUNCTIONS = (
    CENTRED,
    CENTRED_EACH,
    CENTRED_SERIES,
    LOWER_FACTOR,
    CENTRED_COLUMNS,
    BOUNDED,
    WALLED,
    PIVOTED,
    BRIDGE,
)
