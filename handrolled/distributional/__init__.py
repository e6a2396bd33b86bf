"""The sampler for any formula model: several predictors, any family and link, and any prior."""
