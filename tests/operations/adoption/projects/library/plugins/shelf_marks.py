from dbt.adapters.duckdb.plugins import BasePlugin


class Plugin(BasePlugin):
    def configure_connection(self, conn):
        conn.execute("create or replace macro shelf_mark(title) as upper(left(title, 3))")
