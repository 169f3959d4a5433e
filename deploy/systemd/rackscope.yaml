# Every key is optional. docs/configuration.md describes them, and deploy/rackscope.yaml is an example.
