playbooks: []
