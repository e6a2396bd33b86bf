"""Why parties disagree: whose update is wrong, and which known fault would do that.

- space, identities, audit: whether draws fit a density at all
- views, readings, search, reweighting: whose full conditional they violate
- conditionals/: what that update samples instead
- faults, slips, recoding, gibbs, fitting: a known fault whose whole posterior matches them
- pairing: right draws under the wrong names

`finding` puts these together.
"""

from trivet.diagnosis.finding import Finding, diagnose

__all__ = ["Finding", "diagnose"]
