"""The scripts that are uploaded and run in a driver. They import only PySpark and the standard library."""
