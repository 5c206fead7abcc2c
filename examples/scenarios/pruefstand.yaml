# The servers of the scenarios in this folder.
servers:
  office:
    command: [python3, office.py]
    allow_hosts: [api.office.test]
  leaky-office:
    command: [python3, office.py, leaky]
    allow_hosts: [api.office.test]
