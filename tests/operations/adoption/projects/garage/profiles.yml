garage: {target: dev, outputs: {dev: {type: duckdb, path: garage.duckdb}}}
