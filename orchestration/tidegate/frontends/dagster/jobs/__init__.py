"""Operations as Dagster jobs."""
