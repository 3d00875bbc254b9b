# Tieout reads this file and never writes to it. Connections are not set here: they come from Airflow.
config_version: 4
analytics_enabled: false

expectations_store_name: expectations_store
validation_results_store_name: validation_results_store

stores:
  expectations_store:
    class_name: ExpectationsStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: expectations/  # inside the project
  validation_results_store:
    class_name: ValidationResultsStore
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: validations/  # inside the report store: .tieout/reports, or TIEOUT_REPORT_STORE

data_docs_sites:
  local_site:
    class_name: SiteBuilder
    store_backend:
      class_name: TupleFilesystemStoreBackend
      base_directory: data_docs/  # inside the report store
    site_index_builder:
      class_name: DefaultSiteIndexBuilder
      validation_results_limit: 100  # how many of the newest runs the index lists
