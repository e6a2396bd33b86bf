"""Every stated limit. Each is checked before the memory that it guards is allocated."""

from trivet.errors import InputError

MAX_FILE_BYTES = 4 * 2**30  # a table
MAX_MODEL_FILE_BYTES = 2**20
MAX_ROWS = 20_000_000
MAX_TABLE_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_FORMULA_LENGTH = 50_000  # characters
MAX_FORMULA_DEPTH = 50  # calls, brackets and operators inside one another
MAX_COLUMNS = 2_000  # of one design matrix
MAX_DESIGN_VALUES = 250_000_000  # rows × columns, over all of a model's design matrices
MAX_GROUP_COEFFICIENTS = 50  # that one group term correlates
MAX_GROUP_EFFECTS = 1_000_000  # levels × coefficients, over all group terms
MAX_DRAW_VALUES = 250_000_000  # draws × parameters held in memory


def require(what: str, count: int, most: int) -> None:
    """Refuse `count` of `what`, a plural such as "rows", if that is more than `most`."""
    if count > most:
        raise InputError(f"Too many {what}: {count:,}, where the limit is {most:,}.")


def require_table(source: str, rows: int, columns: int) -> None:
    require(f"rows in {source}", rows, MAX_ROWS)
    require(f"cells in {source}", rows * columns, MAX_TABLE_CELLS)
