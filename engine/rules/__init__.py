"""Formulas with their evidence: proving them, and filling holes from them."""
