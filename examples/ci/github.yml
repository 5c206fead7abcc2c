# For .github/workflows. OWNER is where you get pruefstand from; pin it to a commit.
name: MCP servers
on:
  pull_request:
  schedule:
    - cron: "17 5 * * *"
permissions:
  contents: read
jobs:
  bench:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/pruefstand@main
        with:
          eval-arguments: --candidate mail --repeat 10
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - if: always()
        uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: pruefstand-check.sarif
