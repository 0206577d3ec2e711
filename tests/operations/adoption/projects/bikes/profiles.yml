bikes: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb}}}
