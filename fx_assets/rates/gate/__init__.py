"""The rules that judge an answer: for whole days, for single rates, and for users' checks."""
