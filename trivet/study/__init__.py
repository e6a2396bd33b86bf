"""The harness measured on itself: false alarms, power and named causes, through the public functions.

gibbs, walks, posteriors and foreign make the draws. correct and faulty set them up, trials runs them,
and tables reports.
"""
