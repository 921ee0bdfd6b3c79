"""The command line, the campaign, sandboxes, devices and the TVM under test."""
