"""Users' text stays text, wherever it is shown."""

import re

# Controls, line separators and direction overrides act on a terminal or page; the rest is illegal in XML.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""`text` on one line, with anything that would act instead of show spelt out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
