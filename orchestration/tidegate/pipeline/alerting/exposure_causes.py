"""The causes that the scan for personal data finds."""

from collections.abc import Iterator

from tidegate.alerts.levels import Cause, Detail
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.alert_context import AlertContext
from tidegate.project.settings.routes import AlertKind
from tidegate.quality.classification.exposures import read_exposures
from tidegate.storage.ledger.types import Batch, Version


def exposures(scene: AlertContext) -> Iterator[Cause]:
    for exposure in read_exposures(scene.tx, scene.project, scene.state):
        items = [item for item, _ in exposure.found]
        yield scene.cause(
            AlertKind.EXPOSURE,
            exposure.table,
            exposure.title,
            min(item.landed_at if isinstance(item, Batch) else item.built_at for item in items),
            partitions=tuple(exposure.partitions),
            # Only a product has readers.
            grave=exposure.table in scene.project.products,
            batch_ids=tuple(item.id for item in items if isinstance(item, Batch)),
            version_ids=tuple(item.id for item in items if isinstance(item, Version)),
            evidence=tuple(str(item.id) for item in items),
            details=tuple(map(Detail, exposure.lines())),
            next_action=NextAction("access scan"),
        )
