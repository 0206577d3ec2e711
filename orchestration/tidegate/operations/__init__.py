"""All that a person or a timer can ask for.

Each operation has one definition, in `definitions`, and one handler, in `handlers`. Every front end calls
`execution.execute`. Work that several handlers share, such as a whole run, has a folder of its own.
"""
