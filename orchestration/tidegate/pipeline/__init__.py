"""The way of the data: intake, build, gate, release, delivery, verification and status.

Each step that changes what readers have, or says what they have, belongs here.
"""
