"""What DAG files, submit descriptions and job ads say of a job."""
