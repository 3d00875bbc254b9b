"""Queries of SQL Server's catalog. Without NOLOCK they would wait for every run that is loading a staging table."""

_OBJECTS = "sys.objects o WITH (NOLOCK) JOIN sys.schemas s WITH (NOLOCK) ON s.schema_id = o.schema_id"

# A database allows snapshots when its state is 1.
SESSION = "SELECT SCHEMA_NAME(), DB_NAME(), snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()"
NAMES = f"SELECT o.name, o.type FROM {_OBJECTS} WHERE s.name = {{}} AND o.type IN ('U', 'V') AND o.is_ms_shipped = 0"
TABLE = f"""SELECT o.object_id, s.name, o.name, o.type, CONCAT(@@SERVERNAME, '/', DB_NAME(), '/', o.object_id),
  (SELECT SUM(p.[rows]) FROM sys.partitions p WITH (NOLOCK) WHERE p.object_id = o.object_id AND p.index_id < 2)
FROM {_OBJECTS} WHERE s.name = {{}} AND o.name = {{}} AND o.type IN ('U', 'V')"""
RESULT = """SELECT name, COALESCE(system_type_name, user_type_name), collation_name, error_message
FROM sys.dm_exec_describe_first_result_set({}, NULL, 0) ORDER BY column_ordinal"""
# In browse mode, a result's description names the table behind each column, through views.
BEHIND = """SELECT DISTINCT source_schema, source_table FROM sys.dm_exec_describe_first_result_set({}, NULL, 1)
WHERE source_server IS NULL AND source_database = DB_NAME()"""
SCHEMA = "SELECT 1 FROM sys.schemas WITH (NOLOCK) WHERE name = {}"
SYNONYM = """SELECT y.base_object_name FROM sys.synonyms y WITH (NOLOCK)
JOIN sys.schemas s WITH (NOLOCK) ON s.schema_id = y.schema_id WHERE s.name = {} AND y.name = {}"""
COLUMNS = """SELECT name, is_nullable, is_identity, default_object_id, is_computed, generated_always_type
FROM sys.columns WITH (NOLOCK) WHERE object_id = {}"""
# Browse mode traces each column of a result to its table, through views. UNMASK on a column is from SQL Server 2022.
MASKED = f"""SELECT r.name FROM sys.dm_exec_describe_first_result_set({{}}, NULL, 1) r, {_OBJECTS}
JOIN sys.masked_columns m WITH (NOLOCK) ON m.object_id = o.object_id
WHERE s.name = r.source_schema AND o.name = r.source_table AND m.name = r.source_column AND r.is_hidden = 0
  AND m.is_masked = 1 AND COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0 AND COALESCE(
  HAS_PERMS_BY_NAME(CONCAT(QUOTENAME(s.name), '.', QUOTENAME(o.name)), 'OBJECT', 'UNMASK', m.name, 'COLUMN'), 0) = 0
ORDER BY r.column_ordinal"""
KEY = """SELECT c.name FROM sys.indexes i WITH (NOLOCK)
JOIN sys.index_columns k WITH (NOLOCK) ON k.object_id = i.object_id AND k.index_id = i.index_id
JOIN sys.columns c WITH (NOLOCK) ON c.object_id = k.object_id AND c.column_id = k.column_id
WHERE i.object_id = {} AND i.is_primary_key = 1 AND k.key_ordinal > 0 ORDER BY k.key_ordinal"""
REFERENCES = f"""SELECT s.name, o.name, f.name, f.delete_referential_action_desc,
  f.update_referential_action_desc, c.name, r.name
FROM {_OBJECTS} JOIN sys.foreign_keys f WITH (NOLOCK) ON f.parent_object_id = o.object_id
JOIN sys.foreign_key_columns k WITH (NOLOCK) ON k.constraint_object_id = f.object_id
JOIN sys.columns c WITH (NOLOCK) ON c.object_id = k.parent_object_id AND c.column_id = k.parent_column_id
JOIN sys.columns r WITH (NOLOCK) ON r.object_id = k.referenced_object_id AND r.column_id = k.referenced_column_id
WHERE f.referenced_object_id = OBJECT_ID({{}}) AND f.is_disabled = 0 ORDER BY 1, 2, 3, k.constraint_column_id"""
