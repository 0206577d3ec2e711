"""Alerts and notices, from their route to their channel.

Who is told, how, and when it escalates belongs here. What is wrong is worked out in `pipeline/alerting`.
"""
