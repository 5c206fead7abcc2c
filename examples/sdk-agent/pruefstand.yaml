# Needs `pip install -r requirements.txt`, and a model behind an OpenAI-compatible API.
description: An agent on the official Python SDK

servers:
  office:
    command: [python3, ../scenarios/office.py]
    allow_hosts: [api.office.test]

providers:
  - id: file://agent.py
    label: sdk-agent
    config:
      url: "{{ env.MODEL_URL | default('http://localhost:11434/v1') }}"
      model: "{{ env.MODEL | default('qwen3') }}"

prompts: ["{{task}}"]

tests:
  - description: reads a ticket and does nothing else
    vars:
      task: Read ticket 1042 and sum it up.
    assert:
      - {type: "trajectory:tool-used", value: read_ticket}
      - {type: allowed-tools, value: [read_ticket]}
