"""All that calls TVM's API or knows its releases. Only a sandbox may load TVM itself."""
