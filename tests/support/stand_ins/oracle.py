"""Takes the place of an Oracle connection. Statements are parsed as Oracle's SQL and run on DuckDB, over tables that
have the documented columns of its dictionary views. Nothing of Oracle's protocol is exercised."""

import contextlib

import duckdb
import oracledb
import sqlglot

from tests.support.stand_ins.serving import PASSWORD

_VIEWS = """
CREATE TABLE all_users AS FROM (VALUES ('SHOP', 'N'), ('SYS', 'Y')) v(username, oracle_maintained);
CREATE TABLE all_objects (owner text, object_name text, last_ddl_time timestamp);
CREATE TABLE all_tab_comments (owner text, table_name text, table_type text, comments text);
CREATE TABLE all_mview_comments (owner text, mview_name text, comments text);
CREATE TABLE all_tables (owner text, table_name text, num_rows int, last_analyzed timestamp, dropped text, nested text,
  iot_name text);
CREATE TABLE all_tab_columns (owner text, table_name text, column_name text, data_type text, data_precision int,
    data_scale int, char_length int, nullable text, column_id int);
CREATE TABLE all_col_comments (owner text, table_name text, column_name text, comments text);
CREATE TABLE all_constraints (owner text, table_name text, constraint_name text, constraint_type text, r_owner text,
    r_constraint_name text, status text);
CREATE TABLE all_cons_columns (owner text, table_name text, constraint_name text, column_name text, position int);
CREATE TABLE all_indexes (owner text, index_name text, table_owner text, table_name text, uniqueness text,
    index_type text, leaf_blocks int);
CREATE TABLE all_ind_columns (index_owner text, index_name text, table_owner text, table_name text, column_name text,
    column_position int);
CREATE TABLE user_tables (table_name text);
INSERT INTO all_tab_comments VALUES ('SYS', 'DUAL', 'TABLE', NULL);
CREATE TABLE "v$session" AS FROM (VALUES
    (1, 'ANN', 'shop', 'INACTIVE', 90, NULL, 'WAITING', 'Idle', 'SQL*Net message from client', 'till', 'm', NULL,
      'USER'),
    (2, 'BEN', 'shop', 'ACTIVE', 30, 1, 'WAITING', 'Application', 'enq: TX - row lock contention', 'till', 'm', 'a',
      'USER'),
    (3, 'READER', 'shop', 'ACTIVE', 0, NULL, 'WAITING', 'Idle', '', 'dbsleuth', 'm', NULL, 'USER')
) v(sid, username, service_name, status, last_call_et, blocking_session, state, wait_class, event, program, machine,
  sql_id, type);
CREATE TABLE "v$sqlarea" AS FROM (VALUES
    ('a', 'UPDATE sale SET note = ''canary'', memo = q''[it''s canary]'' WHERE id = 7', 4, 2000000, 4, 'SHOP', 'till')
) v(sql_id, sql_text, executions, elapsed_time, rows_processed, parsing_schema_name, module);
CREATE TABLE "v$instance" AS SELECT '19.0.0.0.0' AS version, 1 AS startup_time;
CREATE TABLE "v$parameter" AS SELECT 'sessions' AS name, '472' AS value;
CREATE TABLE dba_tablespaces AS SELECT 'USERS' AS tablespace_name, 8192 AS block_size;
CREATE TABLE dba_tablespace_usage_metrics AS
    SELECT 'USERS' AS tablespace_name, 10 AS used_space, 40 AS tablespace_size, 25 AS used_percent;
"""
_TABLE = """
INSERT INTO all_objects VALUES ('SHOP', '{0}', now());
INSERT INTO all_tab_comments VALUES ('SHOP', '{0}', 'TABLE', NULL);
INSERT INTO all_tables VALUES ('SHOP', '{0}', 300, '2025-03-01', 'NO', 'NO', NULL);
INSERT INTO all_tab_columns VALUES ('SHOP', '{0}', 'LEVEL', 'VARCHAR2', NULL, NULL, 20, 'Y', 2),
    ('SHOP', '{0}', 'ID', 'NUMBER', 10, 0, 0, 'N', 1);
INSERT INTO all_constraints VALUES ('SHOP', '{0}', '{0}_PK', 'P', NULL, NULL, 'ENABLED'),
    ('SHOP', '{0}', '{0}_FK', 'R', 'SHOP', 'customer_PK', 'ENABLED');
INSERT INTO all_cons_columns VALUES ('SHOP', '{0}', '{0}_PK', 'ID', 1), ('SHOP', '{0}', '{0}_FK', 'LEVEL', 1);
INSERT INTO all_indexes VALUES ('SHOP', '{0}_PK', 'SHOP', '{0}', 'UNIQUE', 'NORMAL', 1),
    ('SHOP', '{0}_JOIN', 'SHOP', '{0}', 'NONUNIQUE', 'BITMAP', 1);
INSERT INTO all_ind_columns VALUES ('SHOP', '{0}_PK', 'SHOP', '{0}', 'ID', 1),
    ('SHOP', '{0}_JOIN', 'SHOP', 'OTHER', 'REGION', 1);
"""


class Oracle:
    """`admin` has DROP ANY TABLE, `clerk` may insert, `shop` owns tables, and `limited` lacks SELECT_CATALOG_ROLE."""

    def __init__(self, port):
        self.port, self.statements = port, []
        self.url = f"oracle://reader:{PASSWORD}@127.0.0.1:{port}/shop"
        self.views = duckdb.connect()
        self.views.execute(_VIEWS)

    def add(self, name):
        self.views.execute(_TABLE.format(name))

    def connect(self, user, password, params):
        if params.service_name != "shop":
            raise oracledb.OperationalError(
                "DPY-6005: cannot connect to database.\nDPY-6001: Service is not registered"
            )
        if password != PASSWORD:
            raise oracledb.DatabaseError("ORA-01017: invalid credential or not authorized; logon denied")
        return _Connection(self, user)


class _Connection:
    """Also its own cursor."""

    def __init__(self, server, user):
        self._server, self._user, self._cursor, self._is_read_only = server, user, server.views.cursor(), False

    def cursor(self):
        return contextlib.nullcontext(self)

    def execute(self, sql, binds):
        assert self.call_timeout > 0
        self._server.statements.append(sql)
        if sql.endswith("SET TRANSACTION READ ONLY"):
            assert not self._is_read_only, "ORA-01453: it must be the first statement of its transaction"
            self._is_read_only, self.description = True, None
            return
        if self._user == "limited" and ("v$" in sql or "dba_" in sql):
            raise oracledb.DatabaseError("ORA-00942: table or view does not exist")
        power = "DROP ANY TABLE" if self._user == "admin" else "READ ANY TABLE"
        sql = sql.replace("session_privs", f"(SELECT '{power}' AS privilege)").replace("sysdate", "2")
        schema = "SHOP" if self._user == "clerk" else "SYS"
        sql = sql.replace("all_tab_privs", f"(SELECT 'INSERT' AS privilege, '{schema}' AS table_schema)")
        sql = sql.replace("user_tables", "all_tables" if self._user == "shop" else "user_tables")
        sql = sql.replace("to_number(value)", "CAST(value AS INT)")
        self._cursor.execute(sqlglot.transpile(sql, "oracle", "duckdb", identify=True)[0], binds)
        self.description, self.fetchall = self._cursor.description, self._cursor.fetchall

    def rollback(self):
        self._is_read_only = False

    cancel = close = rollback
