"""Alibaba Cloud's MaxCompute, through pyodps."""
