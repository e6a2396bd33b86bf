"""The harness measured on itself: false alarms, power and named causes, through the public functions.

gibbs and walks are the samplers; correct and faulty set them up; trials runs them; tables reports.
"""
