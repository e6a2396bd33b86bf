"""The special functions that the densities call, where Stan has none or loses precision or speed.

A program has only those that it uses.
"""

FUNCTIONS = (
    """\
/* The log of the standard normal CDF. Stan's own has only an approximate gradient. */
real log_Phi(real x) {
  if (x < -30) return log_far_Phi(x) - square(x) / 2;
  return x < 0 ? log(erfc(-x / sqrt2()) / 2) : log1m(erfc(x / sqrt2()) / 2);
}""",
    """\
/* log_Phi(x) + x^2 / 2 for x far below 0, by its asymptotic series. */
real log_far_Phi(real x) {
  real u = inv_square(x);
  return log1m(u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u)))) - log(-x * sqrt(2 * pi()));
}""",
    """\
/* log(exp(k^2 / 2 - k * z) * Phi(z - k)), without the loss of precision where k is large. */
real exgaussian_tail(real z, real k) {
  return z - k < -30 ? log_far_Phi(z - k) - square(z) / 2 : k * (k / 2 - z) + log_Phi(z - k);
}""",
    """\
/* The log of the regularised incomplete beta function, where rest = 1 - x. Stan's own has a slow gradient. */
real log_inc_beta(real x, real rest, real a, real b) {
  if (x < (a + 1) / (a + b + 2)) return log_beta_fraction(x, rest, a, b);
  return log1m_exp(log_beta_fraction(rest, x, b, a));
}""",
    """\
/* The same by its continued fraction and Lentz's method, which converge quickly for a small x. */
real log_beta_fraction(real x, real rest, real a, real b) {
  real c = 1, d = inv(1 - (a + b) * x / (a + 1)), fraction = d, change = 0, m = 0;
  while (abs(change - 1) > 1e-13 && m < 1e5) {
    m += 1;
    real even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m));
    real odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1));
    d = inv(1 + even * d);
    c = 1 + even / c;
    fraction *= c * d;
    d = inv(1 + odd * d);
    c = 1 + odd / c;
    change = c * d;
    fraction *= change;
  }
  real powers = x < 0.5 ? a * log(x) + b * log1m(x) : a * log1m(rest) + b * log(rest);
  return powers + log(fraction / a) - lbeta(a, b);
}""",
    """\
/* The log of Student's CDF. Near 0 the incomplete beta function has no finite gradient. */
real log_student_below(real t, real nu) {
  if (abs(t) < 1e-6) return log(0.5 + t * exp(-lbeta(nu / 2, 0.5)) / sqrt(nu));
  real tail = log_inc_beta(nu / (nu + square(t)), square(t) / (nu + square(t)), nu / 2, 0.5) - log2();
  return t < 0 ? tail : log1m_exp(tail);
}""",
    """\
/* log(a (a + 1) ... (a + n - 1)), which keeps its precision however large a is. */
real log_rising(real a, real n) {
  if (n == 0) return 0;
  if (a < 1e5 * n) return lgamma(n) - lbeta(a, n);
  return n * log(a) + n * (n - 1) / (2 * a) * (1 - (2 * n - 1) / (6 * a));
}""",
    """\
real log_beta_binomial(real y, real trials, real a, real b) {
  return lchoose(trials, y) + log_rising(a, y) + log_rising(b, trials - y) - log_rising(a + b, trials);
}""",
    """\
/* The log probability of the counts from `first` to `last`. */
real beta_binomial_sum(real first, real last, real trials, real a, real b) {
  if (first > trials) return negative_infinity();
  real y = first, total = log_beta_binomial(y, trials, a, b);
  while (y < fmin(last, trials)) {
    y += 1;
    total = log_sum_exp(total, log_beta_binomial(y, trials, a, b));
  }
  return total;
}""",
)
