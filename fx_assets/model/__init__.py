"""The risk model: its scores, the rules for drift and promotion, and its registry.

Throughout, `rates` is a wide frame: a row per stored fixing, ascending, and a column per currency
in units per base, NaN where there is no rate. Windows count fixings, never the wall clock.
`no_fixings` are the open days on which the ECB published nothing, which count as closed.
"""
