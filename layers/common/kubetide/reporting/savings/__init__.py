"""What kubetide has saved: the rates that a reconcile observes, the ledger that adds them up, and the report."""
