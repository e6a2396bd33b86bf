"""trivet's engines against the fastest peers, in effective draws a second."""
