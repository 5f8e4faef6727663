"""The policy's search over all causes: which hypothesis to try on the full model, when to stop, and how sure to be."""
