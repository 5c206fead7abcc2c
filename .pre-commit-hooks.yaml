- id: pruefstand-check
  name: pruefstand check
  description: Compare every approved MCP server with the lock
  entry: pruefstand check
  language: python
  files: ^pruefstand\.(yaml|lock)$
  pass_filenames: false
