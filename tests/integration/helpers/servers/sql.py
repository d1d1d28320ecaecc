import pymysql

from .base import Server


def execute(connection, statements, *values):
    """Gives the rows of all the statements, or on PostgreSQL of the last one."""
    with connection.cursor() as cursor:
        cursor.execute(statements, values or None)
        rows = list(cursor.fetchall()) if cursor.description else []
        while isinstance(connection, pymysql.Connection) and cursor.nextset():
            rows += cursor.fetchall()
        return rows


class SqlServer(Server):
    """The database `ids` has the shipped tables, and the user `ids` no more rights than the manual asks for."""

    def sql(self, statements, *values):
        with self.connect() as connection:
            return execute(connection, statements, *values)

    def settings(self, port=None, **extra):
        return super().settings(port, **{"user": "ids", "database": "ids"} | extra)

    def highest(self, tag):
        rows = self.sql("SELECT max_id - 1 FROM leaf_alloc WHERE biz_tag = %s", tag)
        return rows[0][0] if rows else None

    def delete(self, tag):
        self.sql("DELETE FROM leaf_alloc WHERE biz_tag = %s", tag)

    def take(self, tag):
        """As a Leaf server does."""
        with self.connect() as connection:
            execute(connection, "BEGIN; UPDATE leaf_alloc SET max_id = max_id + step WHERE biz_tag = %s", tag)
            ((end, step),) = execute(connection, "SELECT max_id, step FROM leaf_alloc WHERE biz_tag = %s", tag)
            execute(connection, "COMMIT")
        return list(range(end - step, end))

    def claims(self):
        return dict(self.sql("SELECT node, until_ms FROM idmint_nodes"))

    def set_token(self, node, token):
        self.sql("UPDATE idmint_nodes SET token = %s WHERE node = %s", token, node)

    def forget_claims(self):
        self.sql("DELETE FROM idmint_nodes")
