"""Jobs and the sensor for incidents."""

import dagster as dg

from tidegate.project.settings import Home


def definitions(home: Home) -> dg.Definitions:
    return dg.Definitions()
