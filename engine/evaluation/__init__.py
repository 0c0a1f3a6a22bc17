"""Hide known cells of a table, and measure how well they come back."""
