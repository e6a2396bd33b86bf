"""From draws to a verdict, in NumPy alone. docs/verdict.md gives the method.

parties     hold chains, put in order by `rows`, `repeats`, `warmup` and `labels`
summary     reduces them to `margins` and `dependence`, with errors from `mixing` and `rounding`
differences tests two summaries against each other, by `margin_tests` and `dependence_tests`
look        judges all the parties at once, and `rounds` draws until that is settled
wording     says what was found, and `advice` what would settle a doubt
"""
