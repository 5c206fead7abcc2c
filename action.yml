name: pruefstand
description: Compare the approved MCP servers with the lock, and then run the suite
inputs:
  working-directory:
    description: The folder with pruefstand.lock
    default: .
  eval:
    description: Whether to run the suite after the check
    default: "true"
  eval-arguments:
    description: More arguments for eval, separated by spaces
    default: ""
runs:
  using: composite
  steps:
    - id: sources
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$(find Cargo.* crates -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c1-32)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ~/.pruefstand-action
        key: pruefstand-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --root ~/.pruefstand-action --path "$GITHUB_ACTION_PATH/crates/pruefstand"
    - shell: bash
      run: |
        echo ~/.pruefstand-action/bin >>"$GITHUB_PATH"
        # Ubuntu keeps user namespaces from ordinary users, and the sandbox needs them.
        ~/.pruefstand-action/bin/pruefstand doctor || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: pruefstand check --format markdown -o pruefstand-check.sarif | tee -a "$GITHUB_STEP_SUMMARY"
    - if: inputs.eval == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGUMENTS: ${{ inputs.eval-arguments }}
      run: |
        read -ra arguments <<<"$ARGUMENTS"
        pruefstand eval "${arguments[@]}" --format markdown -o pruefstand-eval.html | tee -a "$GITHUB_STEP_SUMMARY"
