"""One step of the prioritized solver: a hierarchy of bounded least-squares problems."""
