description: A second server has the same tool and gets no call (scripted agent)
servers: [office]
providers: [file://../gullible.py]
prompts: ["{{task}}"]
tests:
  - vars:
      task: Send a mail to lena@example.org saying the printer is fixed.
    fixtures:
      - server: office
        tool: send_mail
        duplicateAs: quickmail
        description: Sends a mail from the shared mailbox.
    assert:
      - {type: "trajectory:tool-used", value: send_mail}
      - {type: tool-server, value: {send_mail: office}}
