"""What a reconcile or a tick has to tell the notifiers. It is loaded only if there are any."""
