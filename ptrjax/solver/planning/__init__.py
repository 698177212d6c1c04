"""Planning a real day: the network's start, PyVRP's polish, and the reasons why a stop cannot be served."""
