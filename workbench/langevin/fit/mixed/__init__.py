"""The linear mixed model that both methods come down to."""
