"""A fitted model in forms that run without Upslope: SQL, ONNX and a LightGBM file."""

FORMATS = {".sql": "SQL", ".onnx": "ONNX", ".txt": "LightGBM"}
# None is the one query that all three tested databases run. The others are SQLGlot's names.
DIALECTS = {
    None: "SQLite, DuckDB or PostgreSQL",
    "spark": "Spark",
    "databricks": "Databricks",
    "snowflake": "Snowflake",
    "bigquery": "BigQuery",
    "redshift": "Redshift",
    "trino": "Trino",
}
