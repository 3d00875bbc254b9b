"""Apart from the hook, as Airflow reads it while it is still being imported."""


def provider():
    types = [{"connection-type": "warehouse", "hook-class-name": "warehouse.WarehouseHook"}]
    return {"package-name": "warehouse", "name": "Warehouse", "description": "", "connection-types": types}
