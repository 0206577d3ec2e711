"""Monitors: checks that are learned from a table's own history.

`history` chooses the earlier loads, `profiling` sums each up, `figures` reads numbers off the profiles, `bands` says
what each is expected to be, `deviations` measures how far a load is from that, `verdict` decides, `wording` and
`evidence` explain, and `judging` does all of it for one load.
"""
