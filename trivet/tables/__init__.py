"""Tables as users save them, read into data frames.

A frame's `attrs` may hold "reading_notes" (what was skipped) and, by column, "value_labels" (code -> label),
"own_contrasts", "two_spellings" (of one number) and "questions" (to ask before it is used as numbers).
For text files and spreadsheets, its index gives each row's place in the file.
"""

from trivet.tables.formats import as_table, read_table

__all__ = ["as_table", "read_table"]
