# A suite in four shards. Only the merge decides. OWNER is where you get pruefstand from.
name: MCP suite
on: [pull_request]
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/pruefstand@main
        continue-on-error: true
        with:
          eval-arguments: --shard ${{ matrix.shard }}/4 --seed ${{ github.run_id }} --run-dir shard
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard
  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/pruefstand@main
        with:
          eval: "false"
      - uses: actions/download-artifact@v4
        with:
          path: shards
      - run: pruefstand merge shards --format markdown >>"$GITHUB_STEP_SUMMARY"
