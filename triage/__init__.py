"""From a failure to something a person acts on."""
