"""Real features of brms, Stan and R. One that trivet lacks is refused as that, and not taken for a slip."""

import re

from trivet.errors import InputError

_names = str.split

FAMILIES = _names("""
    acat asym_laplace bernoulli beta beta_binomial binomial categorical com_poisson cox cratio cumulative
    custom custom_family dirichlet dirichlet2 dirichlet_multinomial discrete_weibull exgaussian exponential
    frechet gamma gaussian gen_extreme_value geometric hurdle_cumulative hurdle_gamma hurdle_lognormal
    hurdle_negbinomial hurdle_poisson inverse.gaussian logistic_normal lognormal mixture multinomial
    negbinomial negbinomial2 poisson quasi quasibinomial quasipoisson shifted_lognormal skew_normal sratio
    student von_mises weibull wiener xbeta zero_inflated_asym_laplace zero_inflated_beta
    zero_inflated_beta_binomial zero_inflated_binomial zero_inflated_negbinomial zero_inflated_poisson
    zero_one_inflated_beta
""")
PRIORS = _names("""
    beta beta_proportion chi_square dirichlet double_exponential exp_mod_normal frechet gumbel horseshoe
    inv_chi_square inv_wishart inv_wishart_cholesky lasso logistic loglogistic lognormal multi_normal
    multi_normal_cholesky multi_normal_prec multi_student_t multi_student_t_cholesky pareto pareto_type_2
    R2D2 rayleigh scaled_inv_chi_square skew_double_exponential skew_normal uniform von_mises weibull wiener
    wishart wishart_cholesky
""")
PRIOR_CLASSES = _names("""
    b sd cor L sigma nu shape phi kappa beta zi hu zoi coi disc bs ndt bias quantile xi alpha theta delta
    sds sdgp lscale simo ar ma cosy sderr cortime Ltime car sdcar rhocar lagsar errorsar rescor Lrescor
    meanme sdme corme Lme sbhaz df
""")
# Those of R and brms that could be mistaken for one that a formula can call.
R_FUNCTIONS = _names("""
    acos as.character as.double as.logical as.ordered as.vector asin atan ceiling cosh cummax cummin cumsum
    cut diff droplevels expp1 if_else interaction inv_logit is.factor is.na is.numeric lag levels logb logit
    logit_scaled logm1 mad order plogis polym qlogis range rank reorder rescale round sign sinh sum tan var
""")
_FUNCTIONS = {
    "tensor-product smooths": "t2 te ti",
    "splines other than s()": "bs ns rcs",
    "Gaussian processes": "gp",
    "monotonic effects": "mo",
    "measurement error or imputation": "me mi",
    "category-specific effects": "cs cse",
    "multi-membership": "mm mmc",
    "autocorrelation other than ar()": "ma arma cosy unstr sar car fcor acformula",
    "survival objects (write time | cens(1 - status))": "Surv",
    "this addition to the response": "rate subset index dec cat thres bhaz vreal vint",
    "multivariate models": "mvbind mvbf mvbrmsformula set_rescor",
    "non-linear formulas": "nlf set_nl",
}
WAY_ROUND = (
    "To check a model that brms can fit, save its stancode() as model.stan and its standata() with "
    "saveRDS(), and use them as a Stan target: trivet check model.stan --data data.rds"
)
_QUOTED_OR_COMMENT = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|#.*""")
_CALL = re.compile(r"(?<![\w.])(?:([\w.]+)\s*:::?\s*)?([\w.]+)\s*\(")


def refusal(what: str, feature: str = "") -> InputError:
    """For something that brms has, with the way round it."""
    reason = f": trivet has no support for {feature}" if feature else ""
    return InputError(f"{what} isn't supported{reason}. {WAY_ROUND}")


def refuse_in_formula(text: str) -> None:
    """This reads the text, since these features can hold syntax that the grammar lacks."""
    code = _QUOTED_OR_COMMENT.sub("_", text)
    calls = _CALL.findall(code)
    if re.search(r"\bnl\s*=\s*T", code):
        raise refusal("nl = TRUE", "non-linear formulas")
    for _, function in calls:
        for feature, names in _FUNCTIONS.items():
            if function.removeprefix("resp_") in names.split():
                raise refusal(f"{function}()", feature)
    for package, function in calls:
        if package:
            raise InputError(
                f"{package}::{function}() isn't supported, as a formula can't reach R's packages. "
                f"Leave out {package}::, or add the result to the table as a column."
            )
    if code.count("~") > 1 and not {"bf", "brmsformula"} & {function for _, function in calls}:
        raise InputError("A second ~ isn't supported outside bf(). Write bf(y ~ x, sigma ~ z).")
    if indexing := re.search(r"[\w.]+[$\[][\w.]*", code):
        raise InputError(
            f"{indexing[0]} isn't supported, as a formula can't index R's objects. Name a column or a matrix."
        )
