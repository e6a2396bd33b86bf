"""Each family's density and each link, written once. A new family needs only `Family(its_log_density)`."""

from .categories import categorical, cumulative
from .continuous import CONTINUOUS
from .counts import COUNTS
from .links import LINKS, Value
from .record import Family, Row
from .zeros import WITH_ZEROS

FAMILIES = CONTINUOUS | COUNTS | WITH_ZEROS
OF_CATEGORIES = {"cumulative": cumulative, "categorical": categorical}  # these read η itself

__all__ = ["FAMILIES", "LINKS", "OF_CATEGORIES", "Family", "Row", "Value"]
