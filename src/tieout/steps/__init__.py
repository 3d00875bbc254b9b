"""Stage, reconcile and publish. The command and the DAGs both call these."""
