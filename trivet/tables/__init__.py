"""Tables as users save them, read into data frames.

A frame's `attrs` may hold "value_labels" (column -> code -> label) and "reading_notes" (what was skipped).
For text files and spreadsheets, its index gives each row's place in the file.
"""

from trivet.tables.formats import as_table, read_table

__all__ = ["as_table", "read_table"]
