"""Tables, formulas, rules, estimators and the plan, as plain functions."""
