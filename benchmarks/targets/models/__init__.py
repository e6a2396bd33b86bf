"""Models that no formula covers."""

from . import change_point, lasso, mixture, probit, pumps, schools

# The method was developed on these.
DEVELOPMENT = tuple(module.CASE for module in (schools, pumps, change_point, lasso, mixture, probit))
CASES = {case.name: case for case in DEVELOPMENT}
