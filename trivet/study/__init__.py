"""The harness measured on itself: false alarms, power and named causes, through the public functions.

gibbs, walks, posteriors and foreign make the draws. correct, faulty and planted set them up, trials runs
them, and tables reports.
"""
